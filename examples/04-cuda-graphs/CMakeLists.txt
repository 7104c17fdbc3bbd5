cmake_minimum_required(VERSION 3.25)
project(train_digits LANGUAGES CXX)
include(../../common/cmake/Ladder.cmake)
# The program needs no Python, given the standalone libtorch. Its scripts and most tests do.
set(LADDER_PYTHON_OPTIONAL ON)
include(../../tools/cmake/LadderPython.cmake)
include(../../tools/cmake/LadderTorch.cmake)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/bin")

add_library(train_digits_zlib INTERFACE)
find_package(ZLIB QUIET)
if(ZLIB_FOUND)
  target_compile_definitions(train_digits_zlib INTERFACE WITH_ZLIB)
  target_link_libraries(train_digits_zlib INTERFACE ZLIB::ZLIB)
else()
  message(STATUS "No zlib: train-digits will read only files that are not gzipped")
endif()

# [library]
add_library(train_digits_core STATIC
  csrc/captured_step.cpp csrc/idx.cpp csrc/synthetic.cpp csrc/trainer.cpp)
target_include_directories(train_digits_core PUBLIC csrc)
target_link_libraries(train_digits_core PUBLIC ladder::optim ladder::torch_cpu train_digits_zlib)
if(LADDER_GPU_FOUND STREQUAL CUDA AND TARGET ladder::torch_cuda)
  target_compile_definitions(train_digits_core PUBLIC WITH_CUDA)
  target_link_libraries(train_digits_core PUBLIC ladder::torch_cuda CUDA::cudart_static)
endif()
# [/library]

add_executable(04-cuda-graphs csrc/arguments.cpp csrc/checkpoint.cpp csrc/files.cpp csrc/main.cpp)
target_link_libraries(04-cuda-graphs PRIVATE train_digits_core)
set_target_properties(04-cuda-graphs PROPERTIES OUTPUT_NAME train-digits)

enable_testing()
add_executable(train_digits_step_test tests/step_test.cpp)
target_link_libraries(train_digits_step_test PRIVATE train_digits_core)
add_test(NAME 04-cuda-graphs.step COMMAND train_digits_step_test cpu)

add_executable(train_digits_fuzz tests/fuzz_idx.cpp csrc/idx.cpp)
target_include_directories(train_digits_fuzz PRIVATE csrc)
target_link_libraries(train_digits_fuzz PRIVATE train_digits_zlib)
include(CheckLinkerFlag)
set(sanitize -fsanitize=address,undefined -fno-sanitize-recover=all)
set(CMAKE_REQUIRED_FLAGS -fsanitize=address,undefined)
check_linker_flag(CXX "${sanitize}" HAVE_SANITIZERS)
if(HAVE_SANITIZERS AND NOT LADDER_SANITIZE)
  target_compile_options(train_digits_fuzz PRIVATE ${sanitize} -O1)
  target_link_options(train_digits_fuzz PRIVATE ${sanitize})
endif()
add_test(NAME 04-cuda-graphs.fuzz COMMAND train_digits_fuzz "${CMAKE_CURRENT_BINARY_DIR}/fuzz")
set_tests_properties(04-cuda-graphs.fuzz PROPERTIES
  ENVIRONMENT ASAN_OPTIONS=max_allocation_size_mb=4:detect_leaks=0)

if(Python_FOUND)
  ladder_python_package(python/train_digits)
  ladder_python_tests(04-cuda-graphs tests)
endif()
