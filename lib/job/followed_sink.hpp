#pragma once

#include "ops/follower.hpp"

namespace gpuproc {

/// Shows a follower what is written to another sink.
class FollowedSink final : public Sink {
 public:
  /// It refers to both; `follower` may be null.
  FollowedSink(Sink& sink, Follower* follower) : sink_(sink), follower_(follower) {}

  void write(const Block& block, const std::byte* data) override {
    sink_.write(block, data);
    if (is_followed(block.dataset)) follower_->see(block, data);
  }
  void close() override { sink_.close(); }

 private:
  [[nodiscard]] bool is_followed(Index dataset) const {
    return follower_ != nullptr && dataset < follower_->datasets();
  }

  Sink& sink_;
  Follower* follower_;
};

}  // namespace gpuproc
