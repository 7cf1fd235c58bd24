#include "io/csv.hpp"

#include <fcntl.h>

#include "core/text.hpp"
#include "io/posix_file.hpp"

namespace gpuproc {
namespace {

std::string cell_text(double value, ElementType type) {
  if (type == ElementType::int64) return fmt::format("{}", static_cast<Index>(value));
  if (type == ElementType::float32) return fmt::format("{}", static_cast<float>(value));
  return fmt::format("{}", value);
}

}  // namespace

void write_csv(const Container& output, const Table& table, const std::filesystem::path& csv) {
  PosixFile file(csv, O_WRONLY | O_CREAT | O_TRUNC, Fault::output, csv.string());
  Index written = 0;
  const auto write_lines = [&](const std::vector<std::string>& lines) {
    const std::string text = join(lines, "\n") + "\n";
    file.write(written, length_of(text), reinterpret_cast<const std::byte*>(text.data()));
    written += length_of(text);
  };
  std::vector<std::string> names(table.columns.size());
  std::ranges::transform(table.columns, names.begin(), &Table::Column::name);
  write_lines({join(names, ",")});

  const std::string group = "/" + table.group + "/";
  // An empty dataset cannot be opened, so the count comes from the list of datasets.
  const auto first = std::ranges::find(output.entries(), group + names[0], &DatasetInfo::path);
  if (first == output.entries().end())
    throw InputError("{} has no /{}", output.path().string(), table.group);
  const Index count = element_count(first->shape);
  std::vector<SourcePtr> columns(count > 0 ? names.size() : 0);
  for (std::size_t i = 0; i < columns.size(); ++i) columns[i] = output.open(group + names[i], {});

  constexpr Index kPiece = 4096;
  for (Index i = 0; i < divide_up(count, kPiece); ++i) {
    const Range rows = piece({0, count}, kPiece, i);
    std::vector<std::string> lines(rows.size());
    std::vector<double> numbers(rows.size());
    for (std::size_t column = 0; column < columns.size(); ++column) {
      read_flat(*columns[column], rows, numbers.data());
      for (Index row = 0; row < rows.size(); ++row) {
        if (column > 0) lines[row] += ',';
        lines[row] += cell_text(numbers[row], table.columns[column].type);
      }
    }
    write_lines(lines);
  }
  file.close();
}

}  // namespace gpuproc
