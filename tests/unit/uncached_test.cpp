#include "core/uncached.hpp"

#include <gtest/gtest.h>

#include <optional>

#include "core/source.hpp"
#include "core/thread_pool.hpp"

namespace gpuproc {
namespace {

std::vector<std::byte> counting(Index count) {
  std::vector<std::byte> bytes(count);
  for (Index i = 0; i < count; ++i) bytes[i] = static_cast<std::byte>(1 + i % 251);
  return bytes;
}

TEST(CopyPastCaches, CopiesJustItsBytesAtAnyAlignment) {
  const std::vector<std::byte> from = counting(6000);
  for (const Index bytes : {0, 1, 1023, 1024, 1087, 5003}) {
    for (Index offset = 0; offset < 70; ++offset) {
      std::vector<std::byte> expected(from.size());
      std::vector<std::byte> found(from.size());
      std::copy_n(&from[offset % 9], bytes, &expected[offset]);
      copy_past_caches(&found[offset], &from[offset % 9], bytes);
      ASSERT_TRUE(found == expected) << bytes << " bytes at " << offset;
    }
  }
}

TEST(UploadArea, HoldsItsBytesWhileItLives) {
  const std::vector<std::byte> memory(30);
  std::optional<UploadArea> area(std::in_place, &memory[10], 10);
  for (Index i = 0; i < 30; ++i) EXPECT_EQ(UploadArea::any_holds(&memory[i]), i / 10 == 1) << i;
  area.reset();
  EXPECT_FALSE(UploadArea::any_holds(&memory[10]));
}

TEST(UploadArea, GetsTheSameValuesAsOtherMemory) {
  ThreadPool pool(3);
  const auto stored = std::make_shared<std::vector<std::byte>>(counting(Index{8} * 300 * 701));
  const SourcePtr source = memory_source({"x", {300, 701}, native_encoding(ElementType::complex64)},
                                         {stored, stored->data()}, {}, &pool);
  for (const ElementType type : {ElementType::complex64, ElementType::complex128}) {
    const Box box{{7, 3}, {290, 555}};
    std::vector<std::byte> expected(element_count(box.count) * size_of(type));
    std::vector<std::byte> found(expected.size());
    const UploadArea area(found.data(), length_of(found));
    source->read(box, type, expected.data());
    source->read(box, type, found.data());
    EXPECT_TRUE(found == expected);
  }
}

}  // namespace
}  // namespace gpuproc
