#include "bindings/call.hpp"

#include <chrono>
#include <exception>
#include <stdexcept>
#include <thread>

#include "runtime/crew.hpp"

namespace nearstat::bindings {
namespace {

[[noreturn]] void park() {
  for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
}

// Before 3.14, Python ends a daemon thread that asks for the GIL during shutdown by unwinding its
// stack, which aborts the process in C++ frames. This parks the thread, as later Pythons do.
template <class Body>
void parking_at_shutdown(const Body& body) {
  struct Guard {
    bool armed = true;
    ~Guard() {
      if (armed) park();
    }
  } guard;
  body();
  guard.armed = false;
}

// Counts the calls of this process that want several threads just now, so that they can share the
// cores.
class LongCalls {
 public:
  LongCalls() = default;
  LongCalls(const LongCalls&) = delete;
  LongCalls& operator=(const LongCalls&) = delete;
  ~LongCalls() { running -= joined_ ? 1 : 0; }

  // Joins them.
  int others() {
    joined_ = true;
    return std::max(running++, 0);
  }

  static inline std::atomic<int> running{0};

 private:
  bool joined_ = false;
};

// Unlike catch (...), this lets the unwinding described above pass.
template <class Body>
std::exception_ptr error_of(const Body& body) {
  try {
    body();
  } catch (const std::exception&) {
    return std::current_exception();
  }
  return nullptr;
}

}  // namespace

void forget_threads() {
  LongCalls::running = 0;
  KeptCrew::forget();
}

void require(bool holds, const char* what) {
  if (!holds) throw std::invalid_argument(what);
}

Matrix as_matrix(const Doubles& array) {
  require(array.ndim() == 2, "Expected a 2-D array.");
  return {array.data(), static_cast<std::size_t>(array.shape(0)),
          static_cast<std::size_t>(array.shape(1))};
}

Points as_points(const py::array& array) {
  require(array.ndim() == 2, "Expected a 2-D array.");
  const auto rows = static_cast<std::size_t>(array.shape(0));
  const auto columns = static_cast<std::size_t>(array.shape(1));
  if (Doubles::check_(array)) return {static_cast<const double*>(array.data()), rows, columns};
  require(py::array_t<float, py::array::c_style>::check_(array), "Expected C-ordered floats.");
  return {static_cast<const float*>(array.data()), rows, columns};
}

void with_gil(const std::function<void()>& body) {
  // Late in shutdown Python has forgotten this thread, and has no interpreter to give it.
  if (Py_IsInitialized() == 0 && PyGILState_GetThisThreadState() == nullptr) park();
  std::exception_ptr error;
  parking_at_shutdown([&] {
    const PyGILState_STATE state = PyGILState_Ensure();
    error = error_of(body);
    PyGILState_Release(state);
  });
  if (error) std::rethrow_exception(error);
}

void run(const py::object& host, const std::function<void(Runtime&)>& body) {
  prepare_to_throw();
  bool reported = false;
  LongCalls calls;
  const auto thread_count = [&] {
    std::size_t count = 1;
    with_gil([&] { count = host.attr("thread_count")(calls.others()).cast<std::size_t>(); });
    return count;
  };
  const auto poll = [&](double done) {
    with_gil([&] {
      if (PyErr_CheckSignals() != 0) throw py::error_already_set();
      reported = true;
      host.attr("report")(done);
    });
  };
  Runtime runtime({std::cref(thread_count), std::cref(poll)});

  PyThreadState* thread = PyEval_SaveThread();
  const std::exception_ptr error = error_of([&] { body(runtime); });
  parking_at_shutdown([&] { PyEval_RestoreThread(thread); });
  if (reported) host.attr("finish")(!error);
  if (error) std::rethrow_exception(error);
}

Queries::Queries(const py::tuple& description)
    : index_(&description[0].cast<const Index&>()),
      left_out_(&description[3].cast<const LeftOut&>()),
      host_(description[4]),
      strategy_(description[5].cast<Strategy>()),
      size_(index_->size()) {
  if (py::isinstance<py::array>(description[1])) {
    points_ = as_points(description[1]);
    size_ = points_->rows();
  } else if (!description[1].is_none()) {
    listed_ = &description[1].cast<const Rows&>();
    size_ = listed_->size;
  } else if (!description[2].is_none()) {
    rows_ = description[2].cast<Integers>();
    size_ = static_cast<std::size_t>(rows_->size());
  }
}

Queries::Queries(const py::tuple& description, std::size_t held_rows) : Queries(description) {
  require(held_rows == index_->size(), "The responses or weights belong to another index.");
}

Doubles Queries::fill(std::vector<std::size_t> shape,
                      const std::function<void(Search&, double*)>& body) const {
  shape.insert(shape.begin(), size_);
  Doubles results(shape);
  double* target = results.mutable_data();
  run([&](Search& search) { body(search, target); });
  return results;
}

Matrix Queries::table(const Doubles& values, std::size_t columns) const {
  const Matrix matrix = as_matrix(values);
  require(matrix.rows == size_ && matrix.columns == columns, "A table does not match the queries.");
  return matrix;
}

Queries weighted_queries(const py::tuple& description, const RowWeights* weights) {
  return weights == nullptr ? Queries(description) : Queries(description, weights->size);
}

void Queries::run(const std::function<void(Search&)>& body) const {
  if (size_ == 0) return;
  const std::int64_t* rows = rows_ ? rows_->data() : nullptr;
  bindings::run(host_, [&](Runtime& runtime) {
    const QuerySet queries = listed_ != nullptr ? QuerySet(*index_, *listed_, *left_out_)
                             : points_ ? QuerySet(*index_, *points_, *left_out_, runtime)
                                       : QuerySet(*index_, rows, size_, *left_out_, runtime);
    Search search(*index_, queries, runtime, strategy_);
    body(search);
  });
}

}  // namespace nearstat::bindings
