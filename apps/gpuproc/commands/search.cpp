#include "ops/doppler/search.hpp"

#include <fcntl.h>

#include "apps/gpuproc/command.hpp"
#include "apps/gpuproc/pulsed_options.hpp"
#include "apps/gpuproc/values.hpp"
#include "ops/doppler/checks.hpp"

namespace gpuproc {
namespace {

std::vector<double> parse_accelerations(const std::string& text) {
  if (text.find(':') == std::string::npos) return {values::real(text)};
  return values::sequence(text, kMostAccelerations);
}

double parse_chance(const std::string& text) {
  const double chance = values::positive_real(text);
  if (chance >= 1) throw UsageError("must be less than 1, not {}", text);
  return chance;
}

class SearchCommand final : public Processor {
 public:
  void declare(Arguments& arguments) override {
    arguments.value("--coherent", "K", options_.coherent, values::count,
                    "Pulses summed coherently in each period; default 1");
    arguments.value("--accelerations", "A:B:STEP", options_.accelerations, parse_accelerations,
                    "Accelerations to try, in m/s^2; default only 0");
    arguments.value("--decimate", "D", options_.decimation, values::count,
                    "Sum D neighbouring products before the FFT");
    arguments.value("--nfft", "F", options_.nfft, values::count,
                    "Zero-pad to F points; default: the least 2^a 3^b 5^c that holds a period");
    arguments.value("--pfa", "P", options_.pfa, parse_chance,
                    "Chance of a false alarm at each gate of each period; default 1e-6");
    arguments.flag("--flip-doppler", options_.flip_doppler, "The receiver mirrors the spectrum");
    arguments.flag("--no-conj", options_.no_conjugate, "tx already holds the conjugate");
    arguments.flag("--no-fused", options_.no_fused, "On a GPU, use cuFFT for every length");
    pulses_.declare(arguments);
  }

  std::unique_ptr<Operation> open(Inputs& inputs) override {
    return make_search(pulses_.open(inputs), options_);
  }

 private:
  PulsedOptions pulses_;
  SearchOptions options_;
};

/// The shortest text that reads back as the stored value.
std::string cell_text(double value, ElementType type) {
  if (type == ElementType::int64) return fmt::format("{}", static_cast<Index>(value));
  if (type == ElementType::float32) return fmt::format("{}", static_cast<float>(value));
  return fmt::format("{}", value);
}

void write_detections(const Container& output, const std::filesystem::path& csv) {
  PosixFile file(csv, O_WRONLY | O_CREAT | O_TRUNC, Fault::output, csv.string());
  Index written = 0;
  const auto write_lines = [&](const std::vector<std::string>& lines) {
    const std::string text = join(lines, "\n") + "\n";
    file.write(written, length_of(text), reinterpret_cast<const std::byte*>(text.data()));
    written += length_of(text);
  };
  std::vector<std::string> names(kDetectionColumns.size());
  std::ranges::transform(kDetectionColumns, names.begin(), &DetectionColumn::name);
  write_lines({join(names, ",")});

  // An empty dataset cannot be opened, so the count comes from the list of datasets.
  const auto first = std::ranges::find(output.entries(), "/detections/" + names[0], &Entry::path);
  if (first == output.entries().end())
    throw InputError("{} has no /detections", output.path().string());
  const Index count = element_count(first->shape);
  std::vector<SourcePtr> columns(count > 0 ? names.size() : 0);
  for (std::size_t i = 0; i < columns.size(); ++i)
    columns[i] = output.open("/detections/" + names[i], {});

  constexpr Index kPiece = 4096;
  for (Index i = 0; i < divide_up(count, kPiece); ++i) {
    const Range rows = piece({0, count}, kPiece, i);
    std::vector<std::string> lines(rows.size());
    std::vector<double> numbers(rows.size());
    for (std::size_t column = 0; column < columns.size(); ++column) {
      read_flat(*columns[column], rows, numbers.data());
      for (Index row = 0; row < rows.size(); ++row) {
        if (column > 0) lines[row] += ',';
        lines[row] += cell_text(numbers[row], kDetectionColumns[column].type);
      }
    }
    write_lines(lines);
  }
  file.close();
}

const Registration kSearch(
    {.name = "search",
     .summary = "Find hard targets over range, velocity and acceleration",
     .example = "gpuproc search echo.h5 targets.h5 --decimate 25 --accelerations -200:200:4",
     .processor = std::make_unique<SearchCommand>,
     .final_pass = finish_search,
     .write_csv = write_detections,
     .checks = search_checks});

}  // namespace
}  // namespace gpuproc
