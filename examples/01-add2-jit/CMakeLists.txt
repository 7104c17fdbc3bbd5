# This rung needs no build system: importing it compiles it. The target does that ahead of time.
cmake_minimum_required(VERSION 3.25)
project(add2_jit LANGUAGES CXX)
include(../../tools/cmake/LadderPython.cmake)

ladder_python_package(add2_jit)
add_custom_target(01-add2-jit ALL
  COMMAND ${LADDER_PYTHON} -c "import add2_jit"
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
  COMMENT "Importing add2_jit, which compiles it" VERBATIM)
enable_testing()
ladder_python_tests(01-add2-jit tests ../../tests/test_add2_contract.py -k "add2_jit")
