// threadpoolctl knows a library by a symbol that it exports.
#ifdef _WIN32
#define NEARSTAT_EXPORT __declspec(dllexport)
#else
#define NEARSTAT_EXPORT __attribute__((visibility("default")))
#endif

extern "C" NEARSTAT_EXPORT void nearstat_threads() {}
