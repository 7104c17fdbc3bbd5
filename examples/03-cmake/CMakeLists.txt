cmake_minimum_required(VERSION 3.25)
project(add2_cmake LANGUAGES CXX)
include(../../common/cmake/Ladder.cmake)
include(../../tools/cmake/LadderPython.cmake)
include(../../tools/cmake/LadderTorch.cmake)

# [libraries]
# Two libraries, because one that mentions CUDA does not load in a CPU-only torch.
set(devices cpu)
if(LADDER_GPU_FOUND STREQUAL CUDA AND TARGET ladder::torch_cuda)
  list(APPEND devices cuda)
endif()
add_custom_target(03-cmake ALL)
foreach(device IN LISTS devices)
  set(library add2_cmake_${device})
  add_library(${library} SHARED csrc/add2_${device}.cpp)
  # Use nothing newer than torch 2.11, whichever torch's headers these are.
  target_compile_definitions(${library} PRIVATE TORCH_TARGET_VERSION=0x020b000000000000)
  target_link_libraries(${library} PRIVATE ladder::add2 ladder::torch_${device})
  set_target_properties(${library} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "$<1:${LADDER_PYTHON_DIR}/add2_cmake>")
  install(TARGETS ${library} LIBRARY DESTINATION add2_cmake RUNTIME DESTINATION add2_cmake)
  add_dependencies(03-cmake ${library})
endforeach()
# [/libraries]
if(SKBUILD)
  return()
endif()

# [caller]
# The program names no symbol of the library, so the linker has to be told to keep it.
add_executable(add2_cmake_caller csrc/caller.cpp)
target_link_libraries(add2_cmake_caller PRIVATE add2_cmake_cpu ladder::torch_cpu)
target_link_options(add2_cmake_caller PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--no-as-needed>)
# [/caller]
set_target_properties(add2_cmake_caller PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/bin")
add_dependencies(03-cmake add2_cmake_caller)

ladder_python_package(python/add2_cmake)
enable_testing()
add_test(NAME 03-cmake.caller COMMAND add2_cmake_caller)
ladder_python_tests(03-cmake tests ../../tests/test_add2_contract.py -k "add2_cmake")
