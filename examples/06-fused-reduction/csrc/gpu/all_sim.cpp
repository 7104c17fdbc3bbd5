// The GPU versions, handed to the C++ compiler: that makes them run on the simulator.
#include "all.cu"
