#include "io/hdf5/deflate.hpp"

#include <libdeflate.h>

#include <algorithm>
#include <memory>
#include <new>
#include <vector>

namespace gpuproc {

bool inflate_exactly(std::span<const std::byte> stream, std::span<std::byte> out) {
  thread_local const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)>
      decompressor(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!decompressor) throw std::bad_alloc();
  return libdeflate_zlib_decompress(decompressor.get(), stream.data(), stream.size(), out.data(),
                                    out.size(), nullptr) == LIBDEFLATE_SUCCESS;
}

std::span<const std::byte> deflate_bytes(std::span<const std::byte> bytes, int level) {
  thread_local std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)> compressor(
      nullptr, libdeflate_free_compressor);
  thread_local int compressor_level = 0;
  thread_local std::vector<std::byte> stream;
  if (!compressor || compressor_level != level)
    compressor.reset(libdeflate_alloc_compressor(level));
  if (!compressor) throw std::bad_alloc();
  compressor_level = level;
  stream.resize(libdeflate_zlib_compress_bound(compressor.get(), bytes.size()));
  return {stream.data(), libdeflate_zlib_compress(compressor.get(), bytes.data(), bytes.size(),
                                                  stream.data(), stream.size())};
}

std::uint32_t fletcher32(std::span<const std::byte> bytes) {
  constexpr std::size_t kBlock = 1U << 20U;  // The sums cannot overflow within one.
  // Ones' complement: a multiple of 65535 is zero only if it is zero itself.
  const auto fold = [](std::uint64_t sum) { return sum == 0 ? 0 : (sum - 1) % 65535 + 1; };
  std::uint64_t low = 0;
  std::uint64_t high = 0;
  for (std::size_t block = 0; block < bytes.size(); block += kBlock) {
    const std::size_t end = std::min(bytes.size(), block + kBlock);
    for (std::size_t i = block; i < end; i += 2) {
      low += std::to_integer<std::uint64_t>(bytes[i]) << 8U;
      if (i + 1 < end) low += std::to_integer<std::uint64_t>(bytes[i + 1]);
      high += low;
    }
    low = fold(low);
    high = fold(high);
  }
  return static_cast<std::uint32_t>(high << 16U | low);
}

}  // namespace gpuproc
