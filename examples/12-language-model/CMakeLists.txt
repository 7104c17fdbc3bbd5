# This rung has no C++ of its own: it uses the package.
cmake_minimum_required(VERSION 3.25)
project(language_model LANGUAGES CXX)
include(../../common/cmake/Ladder.cmake)
include(../../tools/cmake/LadderPython.cmake)
enable_testing()

if(NOT TARGET kernel_ladder)
  add_subdirectory(../../package package)
endif()
add_custom_target(12-language-model ALL)
add_dependencies(12-language-model kernel_ladder)
ladder_python_tests(12-language-model tests LABEL python NEEDS pytest hypothesis rich transformers peft)
