#include "ops/polsar/series/date_labels.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace gpuproc::polsar {

std::vector<std::string> date_labels(const std::vector<Date>& dates, Index count) {
  const bool share_a_day = std::ranges::adjacent_find(dates, {}, &Date::day) != dates.end();
  std::vector<std::string> labels(count);
  for (Index i = 0; i < count; ++i) {
    labels[i] = dates.empty() ? std::to_string(i) : dates[i].text();
    std::erase_if(labels[i], [](char c) { return c == '-' || c == ':'; });
    if (!share_a_day) labels[i] = split(labels[i], 'T').front();
  }
  return labels;
}

void record_dates(Attributes& attributes, const std::vector<Date>& dates) {
  std::vector<std::string> texts(dates.size());
  std::ranges::transform(dates, texts.begin(), &Date::text);
  if (!dates.empty()) attributes["acquisitions"] = join(texts, ",");
}

std::optional<Axis> recorded_date_axis(const Attributes& attributes) {
  std::vector<double> seconds;
  for (const std::string& text : split(text_in(attributes, "acquisitions").value_or(""), ',')) {
    const std::optional<Date> date = date_in(text);
    if (!date) return std::nullopt;
    seconds.push_back(static_cast<double>(date->seconds));
  }
  if (seconds.empty()) return std::nullopt;
  return Axis{"date",
              length_of(seconds),
              ElementType::int64,
              [seconds](Index i) { return seconds[i]; },
              {{"standard_name", "time"}, {"long_name", "acquisition"}, {"units", Date::kUnits}}};
}

}  // namespace gpuproc::polsar
