// add2's GPU source, handed to the C++ compiler: that makes it run on the simulator.
#include "add2_gpu.cu"
