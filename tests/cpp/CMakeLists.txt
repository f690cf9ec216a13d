foreach(name IN ITEMS filter index library search)
  add_executable(test_${name} test_${name}.cpp)
  target_link_libraries(test_${name} PRIVATE nearstat_core)
  add_test(NAME ${name} COMMAND test_${name})
endforeach()
target_link_libraries(test_library PRIVATE nearstat)
target_compile_options(test_filter PRIVATE -Wno-psabi)

# On its own, so that ThreadSanitizer can check it without building the kernels.
add_executable(test_runtime test_runtime.cpp ../../cpp/runtime/runtime.cpp ../../cpp/runtime/crew.cpp)
target_include_directories(test_runtime PRIVATE ../../cpp)
target_link_libraries(test_runtime PRIVATE Threads::Threads)
add_test(NAME runtime COMMAND test_runtime)
