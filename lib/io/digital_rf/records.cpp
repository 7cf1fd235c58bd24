#include <cmath>

#include "core/text.hpp"
#include "io/digital_rf/metadata.hpp"
#include "io/digital_rf/metadata_files.hpp"
#include "io/read/read_context.hpp"

namespace gpuproc::digital_rf {
namespace {

namespace fs = std::filesystem;

/// The files with records, the earliest first.
std::vector<fs::path> files_of(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const fs::path& date : latest_first(folder)) {
    for (const fs::path& file : latest_first(date)) {
      if (second_of(file)) files.push_back(file);
    }
  }
  std::ranges::stable_sort(files, {}, second_of);
  return files;
}

/// Calls visit(file, sample) for each record, the earliest first.
void for_each_record(const fs::path& path, const std::function<void(hid_t, Index)>& visit) {
  hdf5::guarded(Fault::input, "cannot read " + path.string(), [&] {
    const hdf5::Id file = open_records(path);
    const std::vector<Index> samples = records_latest_first(*file);
    for (auto sample = samples.rbegin(); sample != samples.rend(); ++sample) {
      const auto progress = hdf5::lock_library();  // So that a long file is not taken for a hang.
      visit(*file, *sample);
    }
  });
}

/// A field that is one number or one text, as text. Nothing for any other, or if it is missing.
std::optional<std::string> value_of(hid_t file, Index record, const std::string& field) {
  const std::string name = fmt::format("/{}/{}", record, field);
  if (H5Lexists(file, name.c_str(), H5P_DEFAULT) <= 0) return std::nullopt;
  const hdf5::Id object(H5Oopen(file, name.c_str(), H5P_DEFAULT));
  if (H5Iget_type(*object) != H5I_DATASET) return std::nullopt;
  const H5::DataSet dataset(*object);
  if (element_count(hdf5::shape_of(dataset.getSpace())) != 1) return std::nullopt;
  const H5T_class_t kind = dataset.getTypeClass();
  if (kind == H5T_STRING) {
    std::string text;
    dataset.read(text, dataset.getStrType());
    return text.substr(0, text.find('\0'));
  }
  if (kind == H5T_INTEGER || kind == H5T_ENUM) {
    Index whole = 0;
    dataset.read(&whole, H5::PredType::NATIVE_INT64);
    return std::to_string(whole);
  }
  if (kind != H5T_FLOAT) return std::nullopt;
  double real = 0;
  dataset.read(&real, H5::PredType::NATIVE_DOUBLE);
  return dataset.getFloatType().getSize() == 4 ? fmt::format("{}", static_cast<float>(real))
                                               : fmt::format("{}", real);
}

bool is_among(const std::string& value, const std::vector<std::string>& wanted) {
  const std::optional<double> number = parse_real(value);
  const bool is_exact = number && std::abs(*number) < 0x1p53;
  return std::ranges::any_of(wanted, [&](const std::string& text) {
    if (number == 0 || number == 1) {  // A bool reads as one of these.
      if (lower_case(text) == (number == 1 ? "true" : "false")) return true;
    }
    return text == value || (is_exact && parse_real(text) == number);
  });
}

/// The first few values that a field takes.
class Examples {
 public:
  void add(const std::string& value) {
    if (length_of(values_) < kMost && std::ranges::count(values_, value) == 0)
      values_.push_back(length_of(values_) == kMost - 1 ? "..." : value);
  }
  [[nodiscard]] const std::vector<std::string>& values() const { return values_; }

 private:
  static constexpr Index kMost = 33;
  std::vector<std::string> values_;
};

/// `records` lay in `samples`, but none was chosen. `others` are the field's values in them.
[[noreturn]] void refuse_choice(const RecordChoice& choice, const Clock& clock, Range samples,
                                Index records, const Examples& others) {
  const std::string where = fmt::format("{}, from {} to {} UTC,", choice.folder.string(),
                                        clock.utc(samples.begin), clock.utc(samples.end));
  if (records == 0) throw InputError("{} has no record", where);
  if (others.values().empty()) {
    throw InputError(
        "{} has no field '{}' that holds a single value; gpuproc info lists its fields", where,
        choice.field);
  }
  throw InputError("{} has no record with {}={}; the field's values are {}", where, choice.field,
                   join(choice.values, ","), join(others.values(), ", "));
}

Json::Object describe(Input& input) {
  constexpr Index kMostSurveyed = 1000;
  const Clock clock = clock_of(input.path(), input.pool());
  const std::vector<fs::path> files = files_of(input.path());
  std::map<std::string, Examples> examples;
  Index surveyed = 0;
  std::optional<Range> bounds;
  for (const fs::path& path : files) {
    if (surveyed == kMostSurveyed && path != files.back()) continue;
    for_each_record(path, [&](hid_t file, Index record) {
      if (record < 0 || record >= kLastSample) return;
      bounds = {bounds ? bounds->begin : record, record + 1};
      if (surveyed == kMostSurveyed) return;
      ++surveyed;
      const hdf5::Id group(H5Gopen2(file, std::to_string(record).c_str(), H5P_DEFAULT));
      for (const std::string& field : names_in(*group)) {
        examples[field].add(value_of(file, record, field).value_or("(no single value)"));
      }
    });
  }
  Json::Object fields;
  for (const auto& [name, seen] : examples) fields.push_back({name, Json::array_of(seen.values())});
  Json::Object facts{
      {"format", "Digital Metadata"}, {"sample_rate", clock.rate()}, {"files", length_of(files)}};
  if (bounds) {
    facts.push_back({"first_record", clock.utc(bounds->begin)});
    facts.push_back({"last_record", clock.utc(bounds->end - 1)});
  }
  facts.push_back({"records_surveyed", surveyed});
  facts.push_back({"fields", fields});
  facts.push_back({"usage", fmt::format("--pulse-starts {}[:FIELD=V,V,...]",
                                        shell_word(input.path().string()))});
  return facts;
}

}  // namespace

std::optional<RecordChoice> parse_records(const std::string& text, const fs::path& recording) {
  const std::size_t equals = text.rfind('=');
  const std::size_t colon = equals == std::string::npos ? equals : text.rfind(':', equals);
  for (const std::size_t end : {std::string::npos, colon}) {
    const fs::path named = text.substr(0, end);
    for (const fs::path& folder : {named, recording / named}) {
      std::error_code missing;
      if (!fs::is_directory(folder, missing)) continue;
      if (end == std::string::npos) return {{folder}};
      return {{folder, text.substr(colon + 1, equals - colon - 1),
               split(text.substr(equals + 1), ',')}};
    }
  }
  return std::nullopt;
}

std::vector<Index> record_times(const RecordChoice& choice, const Clock& clock, Range samples,
                                Index most, ReadContext& context) {
  const Clock own = clock_of(choice.folder, context.pool);
  const std::vector<fs::path> files = files_of(choice.folder);
  const Range seconds{clock.millisecond_of(samples.begin) / 1000 - 1,
                      clock.millisecond_of(samples.end) / 1000 + 2};
  std::vector<Index> times;
  std::vector<fs::path> used;
  Index records = 0;
  Examples others;
  for (auto path = files.begin(); path != files.end() && second_of(*path) < seconds.end; ++path) {
    if (path + 1 != files.end() && second_of(path[1]) <= seconds.begin) continue;
    const Index before = records;
    for_each_record(*path, [&](hid_t file, Index record) {
      const Index time = converted(record, own, clock);
      if (time < samples.begin || time >= samples.end) return;
      ++records;
      if (!choice.field.empty()) {
        const std::optional<std::string> value = value_of(file, record, choice.field);
        if (!value) return;
        if (!is_among(*value, choice.values)) return others.add(*value);
      }
      if (times.empty() || time > times.back()) times.push_back(time);
    });
    if (records > before) used.push_back(*path);
    if (length_of(times) > most) {
      throw InputError("{} has over {} such records; choose fewer with --start and --end",
                       choice.folder.string(), most);
    }
  }
  context.files.add_series(
      [used](const FileVisitor& visit) { std::ranges::for_each(used, visit); });
  if (times.empty()) refuse_choice(choice, clock, samples, records, others);
  return times;
}

}  // namespace gpuproc::digital_rf

// It has no `open`: only --pulse-starts reads it.
const gpuproc::Format gpuproc::formats::kDigitalMetadata{
    .name = "Digital Metadata",
    .is_directory = true,
    .recognises =
        [](const Place& place) {
          std::error_code missing;
          return std::filesystem::is_regular_file(place.path / digital_rf::kProperties, missing);
        },
    .for_each_file =
        [](const std::filesystem::path& folder, const FileVisitor& visit) {
          std::ranges::for_each(digital_rf::files_of(folder), visit);
        },
    .describe = digital_rf::describe};
