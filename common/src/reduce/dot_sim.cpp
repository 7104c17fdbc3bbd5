// The GPU's reduction driver, handed to the C++ compiler: that makes it run on the simulator.
#include "dot_gpu.cu"
