#include "bindings/call.hpp"
#include "runtime/crew.hpp"
#include "runtime/isa.hpp"

namespace {

// For bench/many_cores.py: each loop of the call, as (threads, setup, tasks).
pybind11::list loops_of(const pybind11::function& call) {
  std::vector<nearstat::RecordedLoop> loops;
  {
    const std::unique_ptr<void, void (*)(void*)> stop(
        &loops, [](void*) { nearstat::record_loops(nullptr); });
    nearstat::record_loops(&loops);
    call();
  }
  pybind11::list listed;
  for (const auto& loop : loops)
    listed.append(pybind11::make_tuple(loop.threads, loop.setup, loop.tasks));
  return listed;
}

// Calls task(0), task(1), ... from the core's threads. Each is taken to be worth a thread.
void share_tasks(std::size_t count, const pybind11::function& task, const pybind11::object& host) {
  nearstat::bindings::run(host, [&](nearstat::Runtime& runtime) {
    runtime.for_each(count, nearstat::kInfinity,
                     [&](std::size_t i) { nearstat::bindings::with_gil([&] { task(i); }); });
  });
}

}  // namespace

PYBIND11_MODULE(_core, module, pybind11::mod_gil_not_used()) {
  using namespace nearstat;
  using namespace nearstat::bindings;

  module.attr("VERSION") = NEARSTAT_VERSION;
  module.attr("COMPILER") = NEARSTAT_COMPILER;
  module.attr("NANOFLANN_VERSION") = NEARSTAT_NANOFLANN_VERSION;
  module.attr("MAX_ROWS") = kMaxRows;
  module.attr("MAX_COLUMNS") = kMaxColumns;
  module.def("supported_isas", supported_isas);
  module.def("active_isa", active_isa_name);
  module.def("forget_threads", forget_threads);
  module.def("record_loops", loops_of);
  module.def("share_tasks", share_tasks);
  module.def("use_isa", use_isa);
  py::class_<KeptCrew>(module, "KeptThreads")
      .def(py::init())
      .def("__enter__", &KeptCrew::open)
      .def("__exit__", [](KeptCrew& kept, const py::args& /*error*/) { kept.close(); });

  py::enum_<Strategy>(module, "Strategy")
      .value("automatic", Strategy::automatic)
      .value("tree", Strategy::tree)
      .value("lanes", Strategy::lanes)
      .value("parties", Strategy::parties)
      .value("clusters", Strategy::clusters)
      .value("mutual", Strategy::mutual)
      .value("projection", Strategy::projection)
      .value("shell", Strategy::shell)
      .value("line", Strategy::line)
      .value("scan", Strategy::scan);

  register_index(module);
  register_sources(module);
  register_queries(module);
  register_weights(module);
  register_regression(module);
  register_classification(module);
  register_local_fits(module);
  register_tables(module);
  register_jobs(module);
  register_density(module);
  register_information(module);
  register_models(module);
}
