cmake_minimum_required(VERSION 3.25)
project(add2_tf LANGUAGES CXX)
include(../../common/cmake/Ladder.cmake)
include(../../tools/cmake/LadderPython.cmake)

set(LADDER_TF_PYTHON "" CACHE STRING "The Python that has TensorFlow, if it is not the usual one")
if(LADDER_TF_PYTHON)
  set(Python_EXECUTABLE "${LADDER_TF_PYTHON}")
  list(POP_BACK LADDER_PYTHON)
  list(APPEND LADDER_PYTHON "${LADDER_TF_PYTHON}")
endif()
set(ask "import importlib.util as u; print(u.find_spec('tensorflow').origin)")
execute_process(COMMAND "${Python_EXECUTABLE}" -c "${ask}" RESULT_VARIABLE missing
  OUTPUT_VARIABLE origin OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(missing AND PROJECT_IS_TOP_LEVEL)
  message(FATAL_ERROR "${Python_EXECUTABLE} has no TensorFlow; run `pip install tensorflow`")
elseif(missing)
  message(STATUS "No TensorFlow: skipping 08-tensorflow")
  return()
endif()

# The headers, the library, the C++ ABI and the C++ standard must all be this TensorFlow's.
file(TIMESTAMP "${origin}" installed)
if(NOT LADDER_TF_ASKED STREQUAL "${origin} ${installed}") # importing it takes seconds
  set(ask "import tensorflow as tf; s = tf.sysconfig
print(tf.__version__, *s.get_link_flags(), *s.get_compile_flags(), sep=';', end='')")
  execute_process(COMMAND "${Python_EXECUTABLE}" -c "${ask}" OUTPUT_VARIABLE answer
    ERROR_VARIABLE complaint RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "${Python_EXECUTABLE} cannot import its TensorFlow:\n${complaint}")
  endif()
  set(LADDER_TF_ANSWER "${answer}" CACHE INTERNAL "")
  set(LADDER_TF_ASKED "${origin} ${installed}" CACHE INTERNAL "")
endif()
set(flags ${LADDER_TF_ANSWER})
list(POP_FRONT flags version folder_flag library_flag)
list(TRANSFORM flags REPLACE "^-I" -isystem) # its headers' warnings are not ours
string(REGEX MATCH "std[=:]c\\+\\+([0-9]+)" standard "${flags}")

add_library(add2_tf_C MODULE csrc/add2.cpp)
set_target_properties(add2_tf_C PROPERTIES CXX_STANDARD "${CMAKE_MATCH_1}")
target_compile_options(add2_tf_C PRIVATE ${flags})
target_link_options(add2_tf_C PRIVATE "${folder_flag}")
# Only to link: as a usual dependency, common/ would impose its own standard.
target_link_libraries(add2_tf_C PRIVATE $<LINK_ONLY:ladder::add2> "${library_flag}")
target_include_directories(add2_tf_C PRIVATE ../../common/include)
if(LADDER_GPU_FOUND STREQUAL CUDA)
  target_compile_definitions(add2_tf_C PRIVATE WITH_CUDA)
  target_include_directories(add2_tf_C SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
endif()

ladder_python_package(python/add2_tf)
set_target_properties(add2_tf_C PROPERTIES PREFIX "" OUTPUT_NAME _C SUFFIX .so
  LIBRARY_OUTPUT_DIRECTORY "$<1:${LADDER_PYTHON_DIR}/add2_tf>")
add_custom_command(TARGET add2_tf_C POST_BUILD VERBATIM
  COMMAND "${Python_EXECUTABLE}" -c "import sys; open(sys.argv[1], 'w').write('${version}')"
          "${LADDER_PYTHON_DIR}/add2_tf/built_for_tensorflow.txt")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${origin}")
add_custom_target(08-tensorflow ALL DEPENDS add2_tf_C)

enable_testing()
ladder_python_tests(08-tensorflow tests LABEL tensorflow NEEDS pytest)
