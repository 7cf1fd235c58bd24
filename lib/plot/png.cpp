#include "plot/png.hpp"

#include <png.h>
#include <zlib.h>

#include <memory>

#include "core/error.hpp"

namespace gpuproc::plot {
namespace {

[[noreturn]] void fail(png_struct* /*png*/, const char* reason) {
  throw OutputError("cannot encode a picture: {}", reason);
}

void append(png_struct* png, png_byte* data, std::size_t count) {
  auto& bytes = *static_cast<std::vector<std::byte>*>(png_get_io_ptr(png));
  const auto* first = reinterpret_cast<const std::byte*>(data);
  bytes.insert(bytes.end(), first, first + count);
}

struct Encoder {
  Encoder() = default;
  Encoder(const Encoder&) = delete;
  Encoder& operator=(const Encoder&) = delete;
  ~Encoder() { png_destroy_write_struct(&png, &info); }

  png_struct* png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, fail, nullptr);
  png_info* info = png_create_info_struct(png);
};

}  // namespace

std::vector<std::byte> png_of(const std::uint32_t* pixels, Extent size, Index stride) {
  std::vector<std::byte> bytes;
  const Encoder encoder;
  if (encoder.info == nullptr) throw std::bad_alloc();
  png_set_write_fn(encoder.png, &bytes, append, nullptr);
  png_set_IHDR(encoder.png, encoder.info, size.columns, size.rows, 8, PNG_COLOR_TYPE_RGB,
               PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  // Noise holds no repeats but runs, and to look for others would take most of a picture's time.
  png_set_compression_strategy(encoder.png, Z_RLE);
  png_set_filter(encoder.png, PNG_FILTER_TYPE_BASE, PNG_FILTER_SUB | PNG_FILTER_UP);
  png_write_info(encoder.png, encoder.info);
  std::vector<png_byte> levels(3 * size.columns);
  for (Index y = 0; y < size.rows; ++y, pixels += stride) {
    png_byte* level = levels.data();
    for (Index x = 0; x < size.columns; ++x) {
      for (const unsigned shift : {16U, 8U, 0U}) *level++ = pixels[x] >> shift & 0xffU;
    }
    png_write_row(encoder.png, levels.data());
  }
  png_write_end(encoder.png, nullptr);
  return bytes;
}

}  // namespace gpuproc::plot
