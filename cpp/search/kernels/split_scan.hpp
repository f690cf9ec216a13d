#pragma once

#include "search/kernels/scan.hpp"

namespace nearstat::NEARSTAT_TARGET {

// For a few queries: each thread scans a share of the points for all of them, and the nearest of
// each share are put together.
class SplitScan final : public Scan {
 public:
  using Make = std::unique_ptr<Scan> (*)(Workshop&, const Plan&, Share);

  SplitScan(Workshop& shop, const Plan& plan, Runtime& runtime, Make make)
      : Scan(shop, {}), runtime_(runtime), query_nanoseconds_(plan.query_nanoseconds) {
    for (std::size_t part = 0; part < plan.shares; ++part) {
      parts_.push_back(std::make_unique<Part>(shop, runtime));
      parts_.back()->scan = make(parts_.back()->shop, plan, {part, plan.shares});
    }
  }

 private:
  struct Part {
    Part(const Workshop& whole, Runtime& runtime)
        : work(runtime), shop(whole.index, whole.scale, work) {}

    Work work;
    Workshop shop;
    std::unique_ptr<Scan> scan;
  };

  void fill() override {
    runtime_.for_each(parts_.size(), query_nanoseconds_ * static_cast<double>(batch_.rows),
                      [&](std::size_t part) { parts_[part]->scan->run(batch_, k_); });
    for (const auto& part : parts_) {
      for (std::size_t i = 0; i < batch_.rows; ++i) {
        found_[i].add_all(*part->scan->take(i, k_));
        settle(i);
      }
    }
  }

  Runtime& runtime_;
  double query_nanoseconds_;
  std::vector<std::unique_ptr<Part>> parts_;
};

}  // namespace nearstat::NEARSTAT_TARGET
