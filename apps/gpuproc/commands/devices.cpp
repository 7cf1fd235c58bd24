#include "apps/gpuproc/command.hpp"
#include "apps/gpuproc/console.hpp"
#include "core/text.hpp"
#include "device/cpu/host.hpp"
#include "device/gpus.hpp"

namespace gpuproc {
namespace {

struct Inventory {
  HostInfo host = describe_host();
  std::vector<GpuInfo> gpus;
  std::string why_no_gpu;
};

Inventory take_inventory() {
  Inventory inventory;
  try {
    for (int gpu = 0; gpu < gpu_count(); ++gpu) inventory.gpus.push_back(describe_gpu(gpu));
  } catch (const DeviceError& error) {
    inventory.why_no_gpu = error.what();
  }
  return inventory;
}

Json to_json(const Inventory& inventory) {
  Json::Array gpus;
  for (const GpuInfo& gpu : inventory.gpus) {
    gpus.emplace_back(
        Json::Object{{"device", fmt::format("cuda:{}", gpu.index)},
                     {"name", gpu.name},
                     {"compute_capability", fmt::format("{}.{}", gpu.major, gpu.minor)},
                     {"multiprocessors", gpu.multiprocessors},
                     {"free_bytes", gpu.free_memory},
                     {"total_bytes", gpu.total_memory},
                     {"max_threads_per_block", gpu.max_threads_per_block},
                     {"max_block", Json::array_of(gpu.max_block)},
                     {"max_grid", Json::array_of(gpu.max_grid)},
                     {"shared_bytes_per_block", gpu.shared_memory_per_block}});
  }
  return Json::Object{{"status", "ok"},
                      {"cpu", Json::Object{{"device", "cpu"},
                                           {"name", inventory.host.name},
                                           {"threads", usable_cpus()},
                                           {"free_bytes", inventory.host.free_memory},
                                           {"total_bytes", inventory.host.total_memory}}},
                      {"gpus", gpus},
                      {"no_gpu_reason", gpus.empty() ? Json(inventory.why_no_gpu) : Json()}};
}

void print_text(const Inventory& inventory) {
  print_line(fmt::format("cpu     {}, {} threads, {} free of {}", inventory.host.name,
                         usable_cpus(), format_size(inventory.host.free_memory),
                         format_size(inventory.host.total_memory)));
  for (const GpuInfo& gpu : inventory.gpus) {
    print_line(fmt::format("cuda:{}  {}, compute capability {}.{}, {} free of {}", gpu.index,
                           gpu.name, gpu.major, gpu.minor, format_size(gpu.free_memory),
                           format_size(gpu.total_memory)));
    print_line(fmt::format(
        "        {} threads and {} of shared memory a block; block up to "
        "{}x{}x{}, grid up to {}x{}x{}",
        gpu.max_threads_per_block, format_size(gpu.shared_memory_per_block), gpu.max_block[0],
        gpu.max_block[1], gpu.max_block[2], gpu.max_grid[0], gpu.max_grid[1], gpu.max_grid[2]));
  }
  if (inventory.gpus.empty()) print_line("no GPU: " + inventory.why_no_gpu);
}

}  // namespace

int run_devices(Arguments& arguments, const Words& words) {
  ConsoleOptions console;
  console.declare_json(arguments.table());
  if (!arguments.parse(words)) return 0;
  const Inventory inventory = take_inventory();
  console.json ? print_line(to_json(inventory).text()) : print_text(inventory);
  return 0;
}

}  // namespace gpuproc
