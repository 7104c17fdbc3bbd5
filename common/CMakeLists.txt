# The kernel library. Add it with include(common/cmake/Ladder.cmake), then link ladder::common, or
# only ladder::add2 or ladder::optim for a shorter build.

add_library(ladder_core STATIC src/backend.cpp)
target_include_directories(ladder_core PUBLIC include)
target_compile_features(ladder_core PUBLIC cxx_std_20)
if(NOT MSVC)
  # The same bits everywhere: no multiply-add that the source does not ask for.
  target_compile_options(ladder_core PUBLIC
    "$<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off;-fno-math-errno>")
endif()

add_library(ladder_add2 STATIC src/add2/add2_cpu.cpp)
target_link_libraries(ladder_add2 PUBLIC ladder_core)
ladder_gpu_sources(ladder_add2 src/add2/add2_gpu.cu)

add_library(ladder_optim STATIC
  src/optim/cpu_driver.cpp src/optim/cpu_scalar.cpp src/optim/gpu_plan.cpp src/optim/validate.cpp)
target_link_libraries(ladder_optim PUBLIC ladder_core)
ladder_gpu_sources(ladder_optim src/optim/gpu_driver.cu)

# One unit for each instruction set. Only that unit gets the flag; never -march=native.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  target_sources(ladder_optim PRIVATE src/optim/cpu_avx2.cpp src/optim/cpu_avx512.cpp)
  if(MSVC)
    set(avx2 /arch:AVX2)
    set(avx512 /arch:AVX512)
  else()
    set(avx2 -mavx2 -mfma -mf16c)
    # GCC 12 takes the deliberately undefined registers in its own AVX-512 header for mistakes.
    set(avx512 ${avx2} -mavx512f $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  endif()
  set_source_files_properties(src/optim/cpu_avx2.cpp PROPERTIES COMPILE_OPTIONS "${avx2}")
  set_source_files_properties(src/optim/cpu_avx512.cpp PROPERTIES COMPILE_OPTIONS "${avx512}")
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64" AND NOT MSVC)
  target_sources(ladder_optim PRIVATE src/optim/cpu_neon.cpp)
endif()

if(NOT LADDER_GPU_FOUND STREQUAL NONE)
  target_compile_definitions(ladder_core PUBLIC LADDER_WITH_GPU LADDER_WITH_${LADDER_GPU_FOUND})
endif()

if(LADDER_SIM)
  find_package(Threads REQUIRED)
  target_compile_definitions(ladder_core PUBLIC LADDER_WITH_SIM)
  target_link_libraries(ladder_core PUBLIC Threads::Threads)
  target_sources(ladder_core PRIVATE src/sim/fibers.cpp src/sim/grid.cpp src/sim/os_threads.cpp)
  target_sources(ladder_add2 PRIVATE src/add2/add2_sim.cpp)
  target_sources(ladder_optim PRIVATE src/optim/gpu_sim.cpp)
endif()

add_library(ladder_common INTERFACE)
target_link_libraries(ladder_common INTERFACE ladder_add2 ladder_optim)
foreach(part core add2 optim common)
  add_library(ladder::${part} ALIAS ladder_${part})
endforeach()
