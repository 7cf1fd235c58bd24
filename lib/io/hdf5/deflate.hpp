#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

/// What HDF5's gzip and fletcher32 filters compute, without its lock. Safe on any thread.
namespace gpuproc {

/// False unless `stream` is intact and holds exactly as many bytes as `out`.
[[nodiscard]] bool inflate_exactly(std::span<const std::byte> stream, std::span<std::byte> out);

/// The result lasts until this thread's next call.
[[nodiscard]] std::span<const std::byte> deflate_bytes(std::span<const std::byte> bytes, int level);

[[nodiscard]] std::uint32_t fletcher32(std::span<const std::byte> bytes);

}  // namespace gpuproc
