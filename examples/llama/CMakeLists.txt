cmake_minimum_required(VERSION 3.25)
project(llama_sampler LANGUAGES CXX)

# Both are installed copies: name their folders in CMAKE_PREFIX_PATH.
find_package(strida 0.3 REQUIRED)
find_library(LLAMA_LIBRARY llama REQUIRED)
find_path(LLAMA_HEADERS llama.h REQUIRED)

add_executable(compare compare.cpp)
target_compile_features(compare PRIVATE cxx_std_20)
target_include_directories(compare SYSTEM PRIVATE ${LLAMA_HEADERS})
target_link_libraries(compare PRIVATE strida::strida ${LLAMA_LIBRARY})
