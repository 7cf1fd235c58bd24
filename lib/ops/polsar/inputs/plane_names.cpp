#include "ops/polsar/inputs/plane_names.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "core/text.hpp"
#include "io/nisar/swaths.hpp"

namespace gpuproc::polsar {
namespace {

bool is_element(const std::string& word) {
  return word.size() == 3 && (word[0] == 'C' || word[0] == 'T') && word[1] >= '1' &&
         word[1] <= word[2] && word[2] <= '6';
}

bool names_a_derived_image(const std::vector<std::string>& words) {
  constexpr std::array kSigns{"MASK", "PHASE", "COH",   "COHERENCE", "IFG", "RATIO",
                              "DIFF", "NESZ",  "ANGLE", "NDPI",      "RVI"};
  return std::ranges::find_first_of(words, kSigns) != words.end() || words.front() == "NOISE";
}

/// Whether a name combines two channels, as VV/VH or Sigma0_VV-Sigma0_VH do. A name that lists the
/// scene's channels and then says which one it holds has one of them twice.
bool combines_two_channels(const std::vector<std::string>& words) {
  std::vector<std::string> channels;
  std::ranges::copy_if(words, std::back_inserter(channels), is_channel_name);
  return channels.size() == 2 && channels[0] != channels[1];
}

}  // namespace

std::vector<std::string> words_of(const std::string& text) {
  std::string spaced = upper_case(text);
  std::ranges::replace_if(
      spaced, [](unsigned char c) { return std::isalnum(c) == 0; }, ' ');
  std::vector<std::string> words = split(spaced, ' ');
  std::erase(words, "");
  return words;
}

bool is_channel_name(const std::string& name) { return is_covariance_term(name + name); }

std::string PlaneName::text() const {
  if (part == Part::whole) return name;
  return name + (part == Part::real ? "_real" : "_imag");
}

PlaneName parse_plane_name(const std::string& text) {
  const std::vector<std::string> words = words_of(text);
  const auto has = [&](const char* word) { return std::ranges::count(words, word) > 0; };
  PlaneName found;
  if (words.empty()) return found;
  if (names_a_derived_image(words)) return {PlaneName::Kind::derived};
  const auto channels = std::ranges::count_if(words, is_channel_name);
  // A file's name often lists the scene's channels before it says what the file holds.
  for (std::string word : words) {
    if (word.size() == 3 && word[1] == 'C' && (word[0] == 'R' || word[0] == 'L')) word.erase(1, 1);
    using enum PlaneName::Kind;
    const PlaneName::Kind kind = is_element(word)           ? element
                                 : is_covariance_term(word) ? term
                                 : is_channel_name(word)    ? channel
                                                            : unknown;
    // In t11_VH, the first word is a date or a tile: no element of T belongs to one channel.
    if (found.kind == element && found.name[0] == 'T' && kind == channel && channels == 1)
      found.kind = unknown;
    if (kind == unknown || (found.kind != unknown && kind > found.kind)) continue;
    found.kind = kind;
    found.name = word;
  }
  if (found.kind == PlaneName::Kind::channel && combines_two_channels(words)) {
    return {PlaneName::Kind::derived};
  }
  if (has("REAL") || has("RE") || words.front() == "I") found.part = PlaneName::Part::real;
  if (has("IMAG") || has("IM") || words.front() == "Q") found.part = PlaneName::Part::imaginary;
  return found;
}

}  // namespace gpuproc::polsar
