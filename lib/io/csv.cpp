#include "io/csv.hpp"

#include <fcntl.h>

#include <cmath>

#include "core/text.hpp"
#include "io/digital_rf/clock.hpp"
#include "io/posix_file.hpp"

namespace gpuproc {
namespace {

std::string cell_text(double value, ElementType type) {
  if (type == ElementType::int64) return fmt::format("{}", static_cast<Index>(value));
  if (type == ElementType::float32) return fmt::format("{}", static_cast<float>(value));
  return fmt::format("{}", value);
}

/// Nanoseconds since 1970, if the units of `dataset` are seconds since a time.
std::optional<Index> epoch_of(const Container& output, const std::string& dataset) {
  constexpr std::string_view kSince = "seconds since ";
  const std::string units = text_in(output.attributes(dataset), "units").value_or("");
  if (!units.starts_with(kSince)) return std::nullopt;
  return digital_rf::parse_utc(units.substr(kSince.size()));
}

std::string utc_text(Index epoch, double seconds) {
  constexpr digital_rf::Clock kNanoseconds{1'000'000'000, 1};
  std::string text = kNanoseconds.utc(epoch + std::llround(seconds * 1e9)) + "Z";
  std::ranges::replace(text, ' ', 'T');
  return text;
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
  write_lines({join(names, ",") + (table.utc_of.empty() ? "" : ",utc")});

  const std::string group = "/" + table.group + "/";
  // An empty dataset cannot be opened, so the count comes from the list of datasets.
  const auto first = std::ranges::find(output.entries(), group + names[0], &DatasetInfo::path);
  if (first == output.entries().end())
    throw InputError("{} has no /{}", output.path().string(), table.group);
  const Index count = element_count(first->shape);
  std::map<std::string, SourcePtr> columns;
  for (const std::string& name : names) {
    if (count > 0 && output.entry(group + name)) columns[name] = output.open(group + name, {});
  }
  const std::optional<Index> epoch =
      table.utc_of.empty() ? std::nullopt : epoch_of(output, group + table.utc_of);

  constexpr Index kPiece = 4096;
  for (Index i = 0; i < divide_up(count, kPiece); ++i) {
    const Range rows = piece({0, count}, kPiece, i);
    std::vector<std::vector<std::string>> cells(rows.size());
    const auto add_column = [&](const std::string& name, const auto& text_of) {
      std::vector<double> numbers(rows.size());
      const bool present = columns.contains(name);
      if (present) read_flat(*columns.at(name), rows, numbers.data());
      for (Index row = 0; row < rows.size(); ++row)
        cells[row].push_back(present ? text_of(numbers[row]) : "");
    };
    for (const Table::Column& column : table.columns) {
      add_column(column.name, [&column](double value) { return cell_text(value, column.type); });
    }
    if (!table.utc_of.empty()) {
      add_column(table.utc_of,
                 [epoch](double seconds) { return epoch ? utc_text(*epoch, seconds) : ""; });
    }
    std::vector<std::string> lines(rows.size());
    for (Index row = 0; row < rows.size(); ++row) lines[row] = join(cells[row], ",");
    write_lines(lines);
  }
  file.close();
}

}  // namespace gpuproc
