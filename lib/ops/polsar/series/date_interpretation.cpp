#include "ops/polsar/series/date_interpretation.hpp"

#include <exception>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "core/log.hpp"
#include "io/read/read_context.hpp"

namespace gpuproc::polsar {
namespace {

/// What was logged about one date.
struct DateMessages {
  std::vector<std::string> arrays;  ///< The names of the date's arrays.
  std::vector<std::pair<log::Level, std::string>> messages;
};

bool is_complex_channel(const Scene& scene) {
  const std::vector<SourcePtr> arrays = scene.arrays();
  return arrays.size() == 1 && arrays.front()->encoding().is_complex();
}

std::string without_names(std::string text, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (const std::size_t place = text.find(name); place != std::string::npos)
      text.erase(place, name.size());
  }
  return text;
}

/// Messages count as the same if they differ only in the names of their dates' arrays.
void log_once_for_all(const std::vector<DateMessages>& dates) {
  std::map<std::string, int> counts;
  for (const DateMessages& date : dates) {
    for (const auto& message : date.messages) ++counts[without_names(message.second, date.arrays)];
  }
  for (const DateMessages& date : dates) {
    for (const auto& [level, text] : date.messages) {
      const int more = std::exchange(counts[without_names(text, date.arrays)], 0) - 1;
      if (more == 0) log::write(level, text);
      if (more <= 0) continue;
      log::write(level,
                 fmt::format("{}; the same for {} more date{}", text, more, more > 1 ? "s" : ""));
    }
  }
}

}  // namespace

void interpret_dates(std::vector<Scene>& scenes, std::vector<SceneOptions>& options,
                     const std::vector<Acquisition>& found, bool is_unnamed) {
  std::vector<DateMessages> logged(scenes.size());
  std::mutex mutex;
  std::vector<std::exception_ptr> failures(scenes.size());
  scenes.front().context->pool.for_each(length_of(scenes), [&](Index i) {
    const log::Listener keep = [&](log::Level level, std::string_view text) {
      const std::scoped_lock lock(mutex);
      logged[i].messages.emplace_back(level, text);
    };
    // The name that was lent to a lone image means nothing to the user.
    const log::Scope scope(is_unnamed && is_complex_channel(scenes[i]) ? nullptr : &keep);
    try {
      scenes[i] = in_usual_order(options[i].interpret(scenes[i], *found[i].input));
    } catch (...) {
      failures[i] = std::current_exception();
    }
    for (const SourcePtr& array : scenes[i].arrays()) logged[i].arrays.push_back(array->name());
    if (is_unnamed && scenes[i].matrices) scenes[i].matrices->channels.clear();
  });
  log_once_for_all(logged);
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace gpuproc::polsar
