#include <gtest/gtest.h>

#include <cmath>
#include <filesystem>
#include <numeric>

#include "core/error.hpp"
#include "core/shared_library.hpp"
#include "core/source.hpp"
#include "core/text.hpp"
#include "kernels/common/geometry.hpp"

namespace gpuproc {
namespace {

TEST(SharedLibrary, IsFoundInItsFolderIfTheLoaderDoesNotKnowIt) {
  const std::filesystem::path path = GPUPROC_STAND_IN;
  EXPECT_THROW(SharedLibrary(path.filename(), "install it"), DeviceError);
  EXPECT_THROW(SharedLibrary(path.filename(), "install it", "/no/such/folder"), DeviceError);
  EXPECT_EQ(
      SharedLibrary(path.filename(), "install it", path.parent_path()).function<int()>("answer")(),
      42);
}

TEST(Text, SizesArePowersOf1024) {
  EXPECT_EQ(parse_size("512K"), 512 * kKiB);
  EXPECT_EQ(parse_size("64m"), 64 * kMiB);
  EXPECT_EQ(parse_size("1.5GiB"), 1536 * kMiB);
  EXPECT_EQ(parse_size("4096"), 4096);
  for (const char* bad : {"", "G", "-1M", "1X", "1,5G", "nan"})
    EXPECT_FALSE(parse_size(bad)) << bad;
}

TEST(Text, APrintedSizeIsNeverTooSmall) {
  for (Index bytes = 1; bytes < kGiB * kGiB / 64; bytes += bytes / 3 + 1) {
    EXPECT_GE(parse_size(format_size(bytes)), bytes);
  }
}

TEST(Shape, AnyFlatRangeReadsItsOwnElements) {
  std::vector<double> values(60);
  std::iota(values.begin(), values.end(), 0);
  const SourcePtr source = memory_source("cube", {3, 1, 4, 5}, values);
  for (Index begin = 0; begin < 60; ++begin) {
    for (Index end = begin + 1; end <= 60; ++end) {
      std::vector<double> part(end - begin);
      read_flat(*source, {begin, end}, part.data());
      ASSERT_TRUE(std::equal(part.begin(), part.end(), values.begin() + begin));
    }
  }
}

TEST(Encoding, EveryFloat16KeepsItsValue) {
  std::vector<std::uint16_t> halves(65536);
  std::iota(halves.begin(), halves.end(), 0);
  std::vector<float> floats(halves.size());
  Decoder({Scalar::float16, false, 2}, ElementType::float32)(
      reinterpret_cast<const std::byte*>(halves.data()), length_of(halves),
      reinterpret_cast<std::byte*>(floats.data()));
  for (const int bits : halves) {
    const int exponent = bits >> 10 & 31;
    const int fraction = bits & 1023;
    ASSERT_EQ(std::signbit(floats[bits]), bits >= 32768);
    ASSERT_EQ(std::isnan(floats[bits]), exponent == 31 && fraction != 0);
    if (std::isnan(floats[bits])) continue;
    const double finite =
        exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
    ASSERT_EQ(std::abs(floats[bits]), exponent == 31 ? INFINITY : finite);
  }
}

TEST(Geometry, ThreadsTakeEveryCellOnce) {
  for (const auto& [cells, block] : std::vector<std::pair<Extent, Extent>>{
           {{1, 1}, {16, 16}}, {{17, 1025}, {16, 16}}, {{70000, 3}, {1, 4}}}) {
    const Geometry geometry = geometry_for(cells, block);
    EXPECT_LE(geometry.grid.rows, 65535);
    std::vector<int> visits(cells.rows * cells.columns);
    const auto visit = [&](Index r, Index c) { ++visits.at(r * geometry.cells.columns + c); };
    for (Index row = 0; row < geometry.grid.rows * block.rows; ++row) {
      for (Index column = 0; column < geometry.grid.columns * block.columns; ++column) {
        for_each_cell_of(geometry, row, column, visit);
      }
    }
    EXPECT_EQ(std::count(visits.begin(), visits.end(), 1), length_of(visits));
  }
}

}  // namespace
}  // namespace gpuproc
