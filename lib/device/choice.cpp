#include "device/choice.hpp"

#include "core/error.hpp"
#include "core/text.hpp"
#include "device/cpu/cpu_device.hpp"
#include "device/gpus.hpp"

namespace gpuproc {
namespace {

std::unique_ptr<Device> first_usable_gpu(ThreadPool& pool) {
  const int last = gpu_count() - 1;
  for (int gpu = 0;; ++gpu) {
    try {
      return make_cuda_device(gpu, pool);
    } catch (const DeviceError&) {
      if (gpu == last) throw;
    }
  }
}

}  // namespace

DeviceChoice parse_device_choice(std::string_view text) {
  if (text == "auto") return {};
  if (text == "cpu") return {Backend::cpu};
  if (text == "cuda") return {Backend::cuda};
  if (text.starts_with("cuda:")) {
    const std::optional<Index> gpu = parse_integer(text.substr(5));
    if (gpu && *gpu >= 0 && *gpu <= std::numeric_limits<int>::max()) {
      return {Backend::cuda, static_cast<int>(*gpu)};
    }
  }
  throw UsageError("'{}' is not auto, cpu, cuda or cuda:N", text);
}

OpenedDevice open_device(const DeviceChoice& choice, ThreadPool& pool) {
  if (choice.backend == Backend::cpu) return {make_cpu_device(pool), "as asked"};
  try {
    return {choice.gpu ? make_cuda_device(*choice.gpu, pool) : first_usable_gpu(pool),
            choice.backend ? "as asked" : "a usable GPU"};
  } catch (const DeviceError& error) {
    if (choice.backend) throw DeviceError("{}; --device cpu needs no GPU", error.what());
    return {make_cpu_device(pool), error.what()};
  }
}

}  // namespace gpuproc
