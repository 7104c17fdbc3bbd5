cmake_minimum_required(VERSION 3.25)
project(kernel_ladder LANGUAGES CXX)
include(../../common/cmake/Ladder.cmake)
include(../../tools/cmake/LadderPython.cmake)

# The module needs Python's limited API and nothing from torch until it is imported, so one build
# serves every supported Python and torch, and building it needs no torch at all.
Python_add_library(kernel_ladder_C MODULE
  csrc/gather.cpp csrc/module.cpp csrc/options.cpp csrc/overlap.cpp)
target_compile_definitions(kernel_ladder_C PRIVATE Py_LIMITED_API=0x030A0000)
target_link_libraries(kernel_ladder_C PRIVATE ladder::optim ladder::reduce)
set_target_properties(kernel_ladder_C PROPERTIES
  OUTPUT_NAME _C LIBRARY_OUTPUT_DIRECTORY "$<1:${LADDER_PYTHON_DIR}/kernel_ladder>")
if(UNIX)
  set_target_properties(kernel_ladder_C PROPERTIES SUFFIX .abi3.so)
endif()

if(SKBUILD)
  install(TARGETS kernel_ladder_C LIBRARY DESTINATION kernel_ladder)
  return()
endif()

ladder_python_package(python/kernel_ladder)
add_custom_target(05-fused-optim ALL DEPENDS kernel_ladder_C)
enable_testing()
ladder_python_tests(05-fused-optim tests)
