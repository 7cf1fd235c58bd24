#pragma once

#include "io/input.hpp"
#include "ops/pulsed/inputs/pulse_train.hpp"
#include "options/option_table.hpp"

namespace gpuproc {

/// Direction cosines.
struct Beam {
  double x = 0;
  double y = 0;
};
[[nodiscard]] Json spelling_of(Beam beam);
[[nodiscard]] Beam parse_beam(const std::string& text);

/// The options that say which of an echo's receivers are used, and how they are weighted.
class ChannelOptions {
 public:
  static constexpr Index kMostChannels = 1024;

  void declare(OptionTable& table);

  [[nodiscard]] bool are_chosen() const { return !words_.empty(); }
  [[nodiscard]] bool are_several() const { return words_.size() > 1 || words_ == kAll; }
  /// True if the options that describe each receiver are given.
  [[nodiscard]] bool describe_each() const { return !gains_.empty() || !antennas_.empty(); }
  /// The one number that --channels gives, unchecked.
  [[nodiscard]] std::optional<Index> only_number() const {
    return words_.size() == 1 ? parse_integer(words_.front()) : std::nullopt;
  }
  /// Sets the channel that is taken if the user has not chosen any.
  void take_by_default(Index number);
  /// The `reference` hears the transmitter, and is no echo.
  void leave_out(Index reference) { reference_ = reference; }
  [[nodiscard]] std::optional<Index> reference() const { return reference_; }

  /// Checks the choice among the `count` channels of `name`, which by default is all. Returns the
  /// first that is chosen. Throws UsageError.
  Index choose_among(Index count, const std::string& name);

  /// `train` with the chosen channels, or with their beams. If `is_mirrored`, phase grows with
  /// range. Throws InputError if the gains or the antennas do not fit.
  [[nodiscard]] PulseTrain apply_to(PulseTrain train, bool is_mirrored, Input& input);

 private:
  static inline const std::vector<std::string> kAll{"all"};

  [[nodiscard]] std::vector<Antenna> open_antennas(Input& input);
  [[nodiscard]] std::vector<EchoChannel> form_beams(const PulseTrain& train,
                                                    bool is_mirrored) const;

  std::vector<std::string> words_;  // "all", or numbers.
  std::string gains_;
  std::string antennas_;
  std::vector<Beam> beams_;
  std::optional<Index> reference_;
  Index count_ = 1;
  std::vector<Index> chosen_{0};
};

}  // namespace gpuproc
