#include "core/error.hpp"
#include "core/text.hpp"
#include "io/digital_rf/gaps.hpp"
#include "io/digital_rf/recording.hpp"

namespace gpuproc {
namespace {

Json::Object describe_channel(const std::string& name, const digital_rf::Channel& channel) {
  const digital_rf::Clock& clock = channel.clock();
  const Range bounds = channel.bounds();
  const digital_rf::GapSurvey survey = digital_rf::survey_gaps(channel);
  Json::Array gaps;
  for (const Range gap : survey.first_gaps) {
    gaps.emplace_back(Json::Object{{"offset", gap.begin - bounds.begin},
                                   {"samples", gap.size()},
                                   {"start", clock.utc(gap.begin)}});
  }
  Json::Object report{{"name", name},
                      {"type", to_string(channel.encoding())},
                      {"subchannels", channel.subchannels()},
                      {"sample_rate", clock.rate()},
                      {"sample_rate_numerator", clock.numerator},
                      {"sample_rate_denominator", clock.denominator},
                      {"start", clock.utc(bounds.begin)},
                      {"end", clock.utc(bounds.end)},
                      {"first_sample", bounds.begin},
                      {"last_sample", bounds.end - 1},
                      {"samples", bounds.size()},
                      {"files", survey.files},
                      {"missing_samples", survey.missing_samples},
                      {"gap_count", survey.gap_count},
                      {"gaps", gaps}};
  if (survey.files_with_values_read < survey.files) {
    report.push_back(
        {"gaps_note", fmt::format("only the first {} files were searched for jumps in "
                                  "the index, and the first {} for fill values",
                                  survey.files_with_index_read, survey.files_with_values_read)});
  }
  return report;
}

Json::Object describe_recording(Input& input) {
  const auto folders = digital_rf::find_channels(input.path());
  Json::Array channels;
  std::string readable;
  for (const auto& [name, folder] : folders) {
    try {
      channels.emplace_back(describe_channel(name, digital_rf::Channel(folder, input.context())));
      if (readable.empty()) readable = name;
    } catch (const Error& error) {
      // One bad channel does not hide the others.
      if (readable.empty() && name == folders.rbegin()->first) throw;
      channels.emplace_back(Json::Object{{"name", name}, {"error", error.what()}});
    }
  }
  return {{"format", "Digital RF"},
          {"channels", channels},
          {"usage", fmt::format("gpuproc spectrum {} out.h5 --echo {} --ipp L --tx-window A:B "
                                "--ranges A:B --sr 1",
                                shell_word(input.path().string()), shell_word(readable))}};
}

void for_each_data_file(const std::filesystem::path& recording, const FileVisitor& visit) {
  namespace fs = std::filesystem;
  for (const auto& [name, folder] : digital_rf::find_channels(recording)) {
    std::error_code error;
    for (fs::recursive_directory_iterator
             entry(folder, fs::directory_options::skip_permission_denied, error),
         end;
         entry != end; entry.increment(error)) {
      const fs::path& path = entry->path();
      if (path.filename().string().starts_with("rf@") && path.extension() == ".h5") visit(path);
    }
    visit(digital_rf::properties_file(folder).value_or(folder));
  }
}

}  // namespace

// It has no `open`: its channels are streams with a clock, which digital_rf::Recording reads.
const Format formats::kDigitalRf{
    .name = "Digital RF",
    .is_directory = true,
    .recognises = [](const Place& place) { return !digital_rf::find_channels(place.path).empty(); },
    .for_each_file = for_each_data_file,
    .describe = describe_recording};

}  // namespace gpuproc
