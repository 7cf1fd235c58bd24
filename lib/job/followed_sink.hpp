#pragma once

#include "ops/follower.hpp"

namespace gpuproc {

/// Shows a follower what is written to another sink.
class FollowedSink final : public Sink {
 public:
  /// It refers to both; `follower` may be null.
  FollowedSink(Sink& sink, Follower* follower) : sink_(sink), follower_(follower) {}

  void write(const Block& block, const std::byte* data) override {
    if (sink_.delivery(block.dataset).on_host) sink_.write(block, data);
    if (is_followed(block.dataset)) follower_->see(block, data);
  }
  [[nodiscard]] Delivery delivery(Index dataset) const override {
    const Delivery own = sink_.delivery(dataset);
    return {own.on_host || is_followed(dataset), own.on_device};
  }
  void write_on_device(const Block& block, const std::byte* data, Stream& stream) override {
    sink_.write_on_device(block, data, stream);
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
