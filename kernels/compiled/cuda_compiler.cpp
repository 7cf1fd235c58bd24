#include "kernels/compiled/cuda_compiler.hpp"

#include <cuda.h>
#include <fmt/ranges.h>
#include <nvrtc.h>

#include <memory>
#include <vector>

#include "core/error.hpp"
#include "core/shared_library.hpp"
#include "core/text.hpp"
#include "kernels/compiled/code_cache.hpp"
#include "kernels/compiled/dft_assembly.hpp"

namespace gpuproc::compiled {
namespace {

struct Header {
  const char* name;
  const char* text;
};

constexpr Header kHeaders[] = {
#include "compiled_headers.inc"
};

struct Nvrtc {
  Nvrtc() { library.load_beside("libnvrtc-builtins.so.*"); }

  SharedLibrary library{fmt::format("libnvrtc.so.{}", CUDA_VERSION / 1000),
                        "install NVRTC (pip: nvidia-cuda-nvrtc)", GPUPROC_CUDA_LIBRARY_DIR};
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member.
#define GPUPROC_LOAD(name) decltype(::name)* name = library.function<decltype(::name)>(#name)
  GPUPROC_LOAD(nvrtcCreateProgram);
  GPUPROC_LOAD(nvrtcDestroyProgram);
  GPUPROC_LOAD(nvrtcCompileProgram);
  GPUPROC_LOAD(nvrtcGetProgramLogSize);
  GPUPROC_LOAD(nvrtcGetProgramLog);
  GPUPROC_LOAD(nvrtcGetCUBINSize);
  GPUPROC_LOAD(nvrtcGetCUBIN);
#undef GPUPROC_LOAD
};

std::string source_of(const Plan& plan) {
  return fmt::format(
      "#define GPUPROC_PLAN {{.bins = {}, .samples = {}, .weighted = {}, "
      ".yield = gpuproc::compiled::Yield{{{}}}, .chirp = {}, .ways = {}, "
      ".split = {}, .length = {}, .passes = {}, .radix = {{{}}}, .rows = {}, .layers = {}, "
      ".ahead = {}, .early_eighths = {}, .unrolled = {}, .paired_code = {}, .threads = {}, "
      ".blocks = {}, .stride = {{{}}}, .row_stride = {}, .by_frequency = {{{}}}}}\n"
      "#include \"kernels/compiled/device/dft.hpp\"\n{}"
      "#include \"kernels/compiled/device/stages.hpp\"\n",
      plan.bins, plan.samples, plan.weighted, static_cast<int>(plan.yield), plan.chirp, plan.ways,
      plan.split, plan.length, plan.passes, fmt::join(plan.radix, ", "), plan.rows, plan.layers,
      plan.ahead, plan.early_eighths, plan.unrolled, plan.paired_code, plan.threads, plan.blocks,
      fmt::join(plan.stride, ", "), plan.row_stride, fmt::join(plan.by_frequency, ", "),
      dft_definitions(plan));
}

std::string compile(const std::string& source, const std::vector<const char*>& options) {
  static const Nvrtc nvrtc;
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const Header& header : kHeaders) {
    names.push_back(header.name);
    texts.push_back(header.text);
  }
  nvrtcProgram program = nullptr;
  if (nvrtc.nvrtcCreateProgram(&program, source.c_str(), "spectrum.cu", std::size(kHeaders),
                               texts.data(), names.data()) != NVRTC_SUCCESS) {
    throw DeviceError("NVRTC cannot start");
  }
  const std::unique_ptr<nvrtcProgram, decltype(nvrtcDestroyProgram)*> owner(
      &program, nvrtc.nvrtcDestroyProgram);
  const auto text_of = [program](auto* get_size, auto* get) {
    std::size_t size = 0;
    get_size(program, &size);
    std::string text(size, 0);
    get(program, text.data());
    return text;
  };
  if (nvrtc.nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data()) !=
      NVRTC_SUCCESS) {
    const std::string log = text_of(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog);
    throw DeviceError("NVRTC failed: {}", log.c_str());
  }
  return text_of(nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN);
}

}  // namespace

std::string machine_code(const Plan& plan, int architecture) {
  const std::string source = source_of(plan);
  const std::string target = fmt::format("-arch=sm_{}", architecture);
  const std::vector<const char*> options{target.c_str(), "-std=c++20", "-default-device"};
  std::string recipe = fmt::format("{} {} {}", CUDA_VERSION, fmt::join(options, " "), source);
  for (const Header& header : kHeaders) recipe += header.text;
  return cached_code(fmt::format("spectrum-{}-{}", plan.bins, stable_hash(recipe)),
                     [&] { return compile(source, options); });
}

}  // namespace gpuproc::compiled
