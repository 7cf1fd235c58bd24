#include "device/spare_buffers.hpp"

#include <gtest/gtest.h>

namespace gpuproc {
namespace {

/// Counts its allocations, and the waits for other libraries' work.
class CountingDevice final : public Device {
 public:
  using Device::Device;

  [[nodiscard]] std::string name() const override { return "counting"; }
  [[nodiscard]] Backend backend() const override { return Backend::cpu; }
  [[nodiscard]] bool shares_host_memory() const override { return true; }
  [[nodiscard]] Index usable_memory() const override { return kGiB; }
  Buffer allocate(Index /*bytes*/) override {
    ++allocated;
    return {&memory_, [this](std::byte* /*owned*/) { ++freed; }};
  }
  Buffer allocate_staging(Index bytes) override { return allocate(bytes); }
  std::unique_ptr<Stream> make_stream() override { return nullptr; }
  void wait_for_all_streams() const override { ++waits; }

  int allocated = 0;
  int freed = 0;
  mutable int waits = 0;

 private:
  std::byte memory_{};
};

class DroppedResults : public testing::Test {
 protected:
  ThreadPool pool_{1};
  CountingDevice device_{pool_};
  std::shared_ptr<SpareBuffers> spares_ = std::make_shared<SpareBuffers>(100);
};

TEST_F(DroppedResults, ServeTheNextOfTheirSizeOnceTheirReadersAreDone) {
  spares_->allocate(60, device_).reset();
  const std::shared_ptr<void> second = spares_->allocate(60, device_);
  EXPECT_EQ(device_.allocated, 1);
  EXPECT_EQ(device_.waits, 1);
  const std::shared_ptr<void> third = spares_->allocate(60, device_);
  EXPECT_EQ(device_.allocated, 2);
}

TEST_F(DroppedResults, AreFreedBeyondTheLimitAndForAnotherSize) {
  {
    const std::shared_ptr<void> first = spares_->allocate(60, device_);
    const std::shared_ptr<void> second = spares_->allocate(60, device_);
  }
  EXPECT_EQ(device_.freed, 1);
  const std::shared_ptr<void> other = spares_->allocate(10, device_);
  EXPECT_EQ(device_.freed, 2);
}

TEST_F(DroppedResults, MayOutliveTheirSession) {
  std::shared_ptr<void> result = spares_->allocate(60, device_);
  spares_.reset();
  EXPECT_EQ(device_.freed, 0);
  result.reset();
  EXPECT_EQ(device_.freed, 1);
}

}  // namespace
}  // namespace gpuproc
