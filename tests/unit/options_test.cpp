#include <gmock/gmock.h>

#include "options/option_table.hpp"

namespace gpuproc {
namespace {

TEST(Options, TakeTheirTypeFromTheParserAndNotFromThePlaceholder) {
  Index looks = 0;
  std::optional<Range> rows;
  Extent window;
  std::string file;
  OptionTable table;
  EXPECT_EQ(table.value("looks", "A:B", looks, values::count, "").type, Option::Type::number);
  EXPECT_EQ(table.value("rows", "FILE", rows, values::range, "").type, Option::Type::interval);
  EXPECT_EQ(table.value("window", "N", window, values::extent, "").type, Option::Type::extent);
  EXPECT_EQ(table.path("file", "N", file, "").type, Option::Type::path);
}

TEST(Options, ACommaListIsReplacedWholeAndRecordedAsOneText) {
  std::vector<double> gains;
  OptionTable table;
  table.comma_list("gains", "LIST", gains, values::real, "");
  EXPECT_THAT(table.record(), testing::IsEmpty());
  table.set({{"gains", "7"}, {"gains", "1.50,-2,3e2"}});
  EXPECT_THAT(gains, testing::ElementsAre(1.5, -2, 300));
  EXPECT_EQ(table.record().at(0).value.text(), R"("1.5,-2,300")");
  EXPECT_THROW(table.set("gains", "1,,2"), UsageError);
}

}  // namespace
}  // namespace gpuproc
