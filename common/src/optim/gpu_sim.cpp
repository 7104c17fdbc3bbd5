// The GPU driver, handed to the C++ compiler: that makes it run on the simulator.
#include "gpu_driver.cu"
