#pragma once

#include <gtest/gtest.h>

#include <cstdlib>

#include "core/error.hpp"
#include "device/choice.hpp"
#include "tests/support/deferred_device.hpp"

namespace gpuproc {

/// A test that runs on the device that its parameter names: "cpu", "deferred" or "cuda".
/// Without a GPU the last is skipped, or fails if GPUPROC_REQUIRE_GPU=1.
class DeviceTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    try {
      device_ = GetParam() == "deferred"
                    ? make_deferred_device(pool_, {.capacity = 4 * kGiB})
                    : open_device(parse_device_choice(GetParam()), pool_).device;
    } catch (const DeviceError& error) {
      const char* required = std::getenv("GPUPROC_REQUIRE_GPU");
      if (required != nullptr && std::string_view(required) == "1") FAIL() << error.what();
      GTEST_SKIP() << error.what();
    }
  }

  Device& device() { return *device_; }

 private:
  ThreadPool pool_{3};
  std::unique_ptr<Device> device_;
};

inline std::string device_name(const testing::TestParamInfo<std::string>& info) {
  return info.param;
}

}  // namespace gpuproc
