#pragma once

#include "job/pipelines.hpp"

namespace gpuproc {

/// What a job lends to a pass after one share of the rows: that share's file and its pipeline.
class ShareContext final : public PassContext {
 public:
  /// `sharers` such passes may run at once.
  ShareContext(const PassContext& job, const Pipelines::Turn& turn, int sharers,
               std::unique_ptr<WrittenOutput> output)
      : job_(job), turn_(turn), sharers_(sharers), output_(std::move(output)) {}

  [[nodiscard]] ThreadPool& pool() const override { return job_.pool(); }
  [[nodiscard]] Index max_memory() const override {
    return std::min(job_.max_memory() / sharers_, std::max(turn_.memory_left(), kMiB));
  }
  void run(const Computation& computation, Sink& sink) override { turn_.run(computation, sink); }
  [[nodiscard]] WrittenOutput& output() override { return *output_; }
  [[nodiscard]] Range rows() const override { return turn_.rows; }
  void check_stop() const override { job_.check_stop(); }

 private:
  const PassContext& job_;
  const Pipelines::Turn& turn_;
  int sharers_;
  std::unique_ptr<WrittenOutput> output_;
};

}  // namespace gpuproc
