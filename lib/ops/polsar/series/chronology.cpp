#include "ops/polsar/series/chronology.hpp"

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <string>

#include "core/error.hpp"
#include "core/log.hpp"
#include "ops/polsar/inputs/plane_names.hpp"

namespace gpuproc::polsar {
namespace {

/// The frames of one pass lie closer in time than this. Sentinel-1 repeats a track at the same time
/// of day within seconds, and passes over the next one eight minutes earlier or later.
constexpr Index kOnePass = 240;

struct DatedScene {
  Date date;
  std::string name;
};

[[noreturn]] void refuse_tracks(const std::string& one, const std::string& other) {
  throw InputError(
      "{}, but {}; another burst or track sees the ground differently, which would pass for "
      "change, so give the dates of one",
      one, other);
}

void require_one_track(const std::vector<Acquisition>& scenes) {
  const Acquisition* first = nullptr;
  for (const Acquisition& scene : scenes) {
    if (scene.track.empty()) continue;
    if (first == nullptr) first = &scene;
    if (scene.track == first->track) continue;
    refuse_tracks(first->name + " is of " + first->track, scene.name + " is of " + scene.track);
  }
}

/// Most names of Sentinel-1's products give no track, but the time of day does.
void require_one_time_of_day(std::vector<DatedScene> scenes) {
  std::erase_if(scenes, [](const DatedScene& scene) {
    const auto is_satellite = [](const std::string& word) {
      return word.size() == 3 && word.starts_with("S1") && word[2] >= 'A' && word[2] <= 'D';
    };
    return scene.date.time_of_day() == 0 ||
           std::ranges::none_of(words_of(scene.name), is_satellite);
  });
  for (const auto& [date, name] : scenes) {
    const Index apart = std::abs(date.time_of_day() - scenes[0].date.time_of_day());
    if (std::min(apart, Date::kDay - apart) < kOnePass) continue;
    refuse_tracks(scenes[0].name + " was taken at " + scenes[0].date.text(),
                  name + " at another time of day, " + date.text());
  }
}

void require_each_once(std::vector<DatedScene> scenes) {
  std::ranges::stable_sort(scenes, {}, &DatedScene::date);
  for (std::size_t i = 1; i < scenes.size(); ++i) {
    const Date earlier = scenes[i - 1].date;
    const Date later = scenes[i].date;
    const bool is_whole_day = earlier.time_of_day() == 0 && earlier.day() == later.day();
    if (!is_whole_day && later.seconds - earlier.seconds >= kOnePass) continue;
    throw InputError(
        "the date {} is given twice, by {} and {}; leave one out, mosaic the frames of one pass, "
        "or join one date's channels as a.tif,b.tif. If they are different dates, pass --as-given",
        earlier.text(), scenes[i - 1].name, scenes[i].name);
  }
}

}  // namespace

void put_in_order(std::vector<Acquisition>& scenes) {
  std::vector<DatedScene> dated;
  for (const Acquisition& scene : scenes) {
    if (scene.date) dated.push_back({*scene.date, scene.name});
  }
  require_one_track(scenes);
  require_one_time_of_day(dated);
  require_each_once(dated);
  if (dated.empty()) return;
  const auto undated = std::ranges::find(scenes, std::optional<Date>(), &Acquisition::date);
  if (undated == scenes.end()) {
    std::ranges::sort(scenes, {}, &Acquisition::date);
    const auto [first, last] = std::ranges::minmax(dated, {}, &DatedScene::date);
    log::info("{} dates, sorted from {} to {}; --as-given would keep the order of the inputs",
              dated.size(), first.date.text(), last.date.text());
    return;
  }
  const auto early = std::ranges::is_sorted_until(dated, {}, &DatedScene::date);
  if (early != dated.end()) {
    throw InputError(
        "{} is given after the later {}, and the dates cannot be sorted, as {} has none; give them "
        "in order, or pass --as-given if this order is meant",
        early->name, std::prev(early)->name, undated->name);
  }
  log::info("{} has no date, so all are taken in the order given", undated->name);
  for (Acquisition& scene : scenes) scene.date.reset();
}

}  // namespace gpuproc::polsar
