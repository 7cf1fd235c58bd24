#include "apps/gpuproc/command.hpp"

#include "core/text.hpp"

namespace gpuproc {
namespace {

std::vector<Command>& registry() {
  static std::vector<Command> all;
  return all;
}

}  // namespace

Registration::Registration(Command command) {
  const auto order = [](const Command& c) { return std::pair(!c.processor, c.name); };
  const auto after = std::find_if(registry().begin(), registry().end(), [&](const Command& other) {
    return order(command) < order(other);
  });
  registry().insert(after, std::move(command));
}

const std::vector<Command>& commands() { return registry(); }

const Command& take_command(std::vector<std::string>& words) {
  std::vector<std::string> names;
  for (const Command& command : commands()) {
    const std::vector<std::string> name = split(command.name, ' ');
    if (words.size() >= name.size() && std::equal(name.begin(), name.end(), words.begin())) {
      words.erase(words.begin(), words.begin() + length_of(name));
      return command;
    }
    names.push_back(command.name);
  }
  throw UsageError("{}; the commands are {}",
                   words.empty() ? "no command given" : "'" + words.front() + "' is not a command",
                   join(names, ", "));
}

std::string version() { return GPUPROC_VERSION; }

}  // namespace gpuproc
