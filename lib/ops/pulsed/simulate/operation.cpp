#include <cmath>

#include "ops/pulsed/simulate/echo.hpp"

namespace gpuproc {
namespace {

constexpr Index kDefaultSamples = 250'000;
constexpr double kDefaultVelocity = 1000;
constexpr double kMiddleGate = std::numeric_limits<double>::quiet_NaN();

/// Sets the first of `fields` from numbers separated by commas.
void parse_fields(const std::string& text, const std::vector<double*>& fields) {
  const std::vector<std::string> parts = split(text, ',');
  if (parts.size() > fields.size()) {
    throw UsageError("'{}' has more than {} numbers", text, fields.size());
  }
  for (std::size_t i = 0; i < parts.size(); ++i) *fields[i] = values::real(parts[i]);
}

SimulatedTarget parse_target(const std::string& text) {
  SimulatedTarget target;
  parse_fields(text, {&target.range, &target.velocity, &target.acceleration, &target.snr_db});
  return target;
}

SimulatedLine parse_line(const std::string& text) {
  SimulatedLine line{.range = kMiddleGate};
  parse_fields(text, {&line.frequency, &line.range, &line.snr_db});
  return line;
}

SimulatedClutter parse_clutter(const std::string& text) {
  constexpr Index kMostEchoes = 65536;
  const std::size_t comma = text.find(',');
  const std::string ranges = text.substr(0, comma);
  SimulatedClutter clutter;
  clutter.ranges = ranges.find(':') == std::string::npos ? Sequence{values::real(ranges)}
                                                         : values::sequence(ranges, kMostEchoes);
  if (comma != std::string::npos) clutter.snr_db = values::real(text.substr(comma + 1));
  return clutter;
}

double not_negative(const std::string& text) {
  const double value = values::real(text);
  if (value < 0 || value > 1e30) throw UsageError("must be from 0 to 1e30, not {}", text);
  return value;
}

class SimulateEchoTask final : public Task {
 public:
  void declare(OptionTable& table) override {
    declare_radar(table);
    declare_other_radars(table);
    declare_scene(table);
    scene_.ionosphere.declare(table);
  }

  std::unique_ptr<Computation> open(Inputs& /*inputs*/) override {
    complete_radar();
    try {
      scene_.gates = make_gates(ranges_.value().numbers(), sr_.value(), "--ranges");
    } catch (const InputError& error) {
      throw UsageError("{}", error.what());  // There is no input to blame.
    }
    const std::vector<Index>& delays = scene_.gates.delays;
    const Index reach =
        *std::max_element(delays.begin(), delays.end()) + std::min(scene_.code_length, kHuge);
    scene_.samples = samples_.value_or(period_.value_or(std::max(kDefaultSamples, reach)));
    scene_.period = period_.value_or(scene_.samples);
    scene_.baud = baud_.value_or(static_cast<Index>(std::clamp(*sr_, 1.0, 0x1p53)));

    const double middle = scene_.gates.ranges[delays.size() / 2];
    for (SimulatedLine& line : scene_.lines) {
      if (std::isnan(line.range)) line.range = middle;
    }
    scene_.ionosphere.complete(scene_.gates, scene_.code_length, scene_.sample_rate);
    if (scene_.targets.empty() && scene_.lines.empty() && !scene_.ionosphere.wanted &&
        !no_target_) {
      scene_.targets.push_back({middle, scene_.sweep_rate ? 1
                                        : scene_.passive  ? 100
                                                          : kDefaultVelocity});
    }
    samples_ = scene_.samples;
    period_ = scene_.period;
    if (!scene_.chirp) baud_ = scene_.baud;
    no_target_ = scene_.targets.empty();
    return simulate_echo(scene_);
  }

 private:
  /// The defaults of a pulsed radar would make sweeps and batches far too long.
  void complete_radar() {
    constexpr Index kUsualSweep = 256;
    constexpr Index kUsualBatch = 1000;
    if (scene_.sweep_rate) code_length_ = samples_ = samples_.value_or(kUsualSweep);
    if (scene_.passive) code_length_ = period_ = period_.value_or(kUsualBatch);
    scene_.stream = scene_.stream || scene_.passive;
    const bool is_pulsed = !scene_.sweep_rate && !scene_.passive;
    code_length_ = scene_.code_length = code_length_.value_or(25'000);
    sr_ = sr_.value_or(is_pulsed ? 25 : 1);
    const Index gates = std::min(scene_.passive ? 100 : scene_.code_length, kMostGates);
    if (!ranges_) ranges_ = is_pulsed ? Sequence{4000, 1, 2000} : Sequence{0, 1, gates};
  }

  void declare_other_radars(OptionTable& table) {
    const auto parse_rate = [](const std::string& text) {
      if (values::real(text) == 0) throw UsageError("a sweep must rise or fall");
      return values::real(text);
    };
    table.value("channels", "C", scene_.channels,
                values::count_up_to(ChannelOptions::kMostChannels),
                "Receivers in a line along x, half a wavelength apart; adds /antennas");
    table
        .value(
            "sweep-rate", "HZ_PER_S", scene_.sweep_rate, parse_rate,
            "FMCW: each row is a deramped sweep, of 256 samples by default, and a range is a gate")
        .excludes = {"stream", "chirp"};
    table
        .flag("passive", scene_.passive,
              "A stream and its /reference, in batches of --ipp (1000); ranges are bistatic")
        .excludes = {"sweep-rate"};
  }

  void declare_radar(OptionTable& table) {
    table.section("Radar");
    table.value("pulses", "P", scene_.pulses, values::count,
                "Pulses, each with a new code; default 1");
    table.value("samples", "M", samples_, values::count,
                "Samples a pulse; default --ipp, or 250000, or what the gates need");
    table.value("ipp", "L", period_, values::count,
                "Samples from one pulse to the next; default M");
    table.flag("stream", scene_.stream,
               "One continuous recording, with the code at the start of each pulse");
    table.value("code-length", "N", code_length_, values::count, "Samples of tx; default 25000");
    table.value("baud", "B", baud_, values::count,
                "Samples for which the code keeps its phase; default sr");
    table
        .value("chirp", "HZ", scene_.chirp, values::real,
               "One linear chirp over this band, in place of the random codes; negative falls")
        .excludes = {"baud"};
    table.value(
        "ranges", "A:B[:STEP]", ranges_,
        [](const std::string& text) { return values::sequence(text, kMostGates); },
        "Range gates; default 4000:6000");
    table.value("sr", "X", sr_, values::positive_real, "Samples per range unit; default 25");
    table.value("sample-rate", "HZ", scene_.sample_rate, values::positive_real, "Default 25e6");
    table.value("carrier", "HZ", scene_.carrier, values::positive_real, "Default 440e6");
    table.value("band", "HZ", scene_.band, values::positive_real,
                "The width of the receiver's filter, for echoes and noise; default none");
  }

  void declare_scene(OptionTable& table) {
    table.section("Scene");
    table.list("target", "RANGE[,V[,A[,DB]]]", scene_.targets, parse_target,
               "A target: range units, m/s receding, m/s^2, SNR of one pulse (30 dB)");
    table.list("direction", "X,Y", scene_.directions, parse_beam,
               "The direction cosines of the next target; default 0,0");
    table.list("line", "HZ[,RANGE[,DB]]", scene_.lines, parse_line,
               "A spectral line: frequency, range (the middle gate), SNR (20 dB)");
    table
        .flag("no-target", no_target_,
              "Leave out the default target, which is at the middle gate, at 1000 m/s")
        .excludes = {"target"};
    table.flag("range-walk", range_walk_, "Targets move through the samples, as they do by default")
        .affects_values = false;
    table.flag("no-range-walk", scene_.no_range_walk, "Each target keeps its delay").excludes = {
        "range-walk"};
    table.value("fading", "K", scene_.fading, values::count,
                "Each target draws a new Gaussian amplitude every K pulses");
    table.value("phase-noise", "RADIANS", scene_.phase_noise, not_negative,
                "The radar's rms phase error, which is new in each pulse");
    table
        .list("clutter", "RANGE|A:B[:STEP][,DB]", scene_.clutter, parse_clutter,
              "Motionless echoes at these ranges, and the SNR of each (30 dB)")
        .type = Option::Type::interval;
    table.value("clutter-spread", "V", scene_.clutter_spread, not_negative,
                "The rms velocity of the clutter's parts, in m/s");
    const auto set_dc = [this](const std::string& text) {
      parse_fields(text, {&scene_.dc.re, &scene_.dc.im});
      if (power(scene_.dc) > 1e30) throw UsageError("must be at most 1e15, not {}", text);
    };
    table.add({"dc", Option::Kind::value, "I[,Q]",
               "An offset that is added to every received sample", set_dc,
               [this] { return Json(fmt::format("{},{}", scene_.dc.re, scene_.dc.im)); }});
    table.value("noise", "POWER", scene_.noise_power, not_negative,
                "The variance of the noise; default 1");
    table.value("seed", "N", scene_.seed, values::integer,
                "Chooses the codes and the noise; default 0");
  }

  EchoScene scene_;
  std::optional<Index> code_length_;
  std::optional<Index> samples_;
  std::optional<Index> period_;
  std::optional<Index> baud_;
  std::optional<Sequence> ranges_;
  std::optional<double> sr_;
  bool no_target_ = false;
  bool range_walk_ = false;
};

}  // namespace

Json spelling_of(const SimulatedClutter& clutter) {
  return fmt::format("{},{}", std::get<std::string>(spelling_of(clutter.ranges).value()),
                     clutter.snr_db);
}

Json spelling_of(const SimulatedTarget& target) {
  return fmt::format("{},{},{},{}", target.range, target.velocity, target.acceleration,
                     target.snr_db);
}

Json spelling_of(const SimulatedLine& line) {
  return fmt::format("{},{},{}", line.frequency, line.range, line.snr_db);
}

Operation simulate_echo_operation() {
  return {
      .name = "simulate echo",
      .summary = "Make a radar's input, with known targets and lines",
      .example = "gpuproc simulate echo echo.h5 --pulses 10 --target 5000,-2000,50,30",
      .main_options = {"target", "pulses", "ranges", "code-length", "sr", "sample-rate", "carrier"},
      .inputs = Operation::InputCount::none,
      .make_task = std::make_unique<SimulateEchoTask>};
}

}  // namespace gpuproc
