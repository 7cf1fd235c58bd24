#include "ops/polsar/series/acquisition.hpp"

#include <algorithm>
#include <vector>

#include "core/text.hpp"
#include "ops/polsar/inputs/plane_names.hpp"

namespace gpuproc::polsar {

std::optional<Date> recorded_date(const Container& file) {
  for (const DatasetInfo& entry : file.entries()) {
    if (entry.path.ends_with("/identification/zeroDopplerStartTime") ||
        entry.path.ends_with("/identification/zero_doppler_start_time")) {
      return date_in(join(file.texts(entry.path), " "));
    }
    const bool is_time = entry.path.ends_with("/time") || entry.path.ends_with("/date");
    if (!is_time || element_count(entry.shape) != 1) continue;
    if (const std::vector<Date> dates = dates_of(file, entry.path); !dates.empty()) return dates[0];
  }
  const Attributes root = file.attributes("/");
  for (const char* key :
       {"ZERO_DOPPLER_START_TIME", "ACQUISITION_START_TIME", "time_coverage_start", "start_date"}) {
    if (const std::optional<Date> date = date_in(text_in(root, key).value_or(""))) return date;
  }
  return std::nullopt;
}

std::string track_in(const std::string& name) {
  const std::vector<std::string> words = words_of(name);
  const auto is_number = [&words](std::size_t i, std::size_t digits) {
    return i < words.size() && words[i].size() == digits &&
           words[i].find_first_not_of("0123456789") == std::string::npos;
  };
  for (std::size_t i = 0; i + 1 < words.size(); ++i) {
    // As in T137-292318-IW1.
    if (is_number(i, 6) && words[i + 1].size() == 3 && words[i + 1].starts_with("IW"))
      return fmt::format("burst {}-{}", words[i], words[i + 1]);
    // As in NISAR_L2_PR_GCOV_015_156_A_010, with the cycle, the track, its direction and the frame.
    if (words[i] == "NISAR" && is_number(i + 5, 3) && is_number(i + 7, 3))
      return fmt::format("track {} {}, frame {}", words[i + 5], words[i + 6], words[i + 7]);
  }
  return "";
}

}  // namespace gpuproc::polsar
