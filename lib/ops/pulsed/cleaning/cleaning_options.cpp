#include "ops/pulsed/cleaning/cleaning_options.hpp"

namespace gpuproc {
namespace {

Range parse_window(const std::string& text) {
  const Range window = intersect(values::range(text), {0, kHuge});
  if (window.empty()) throw UsageError("'{}' is not A:B[,A:B]", text);
  return window;
}

Range parse_clutter(const std::string& text) {
  const std::vector<std::string> ends = split(text, ':');
  const bool starts_early = ends.size() == 2 && text.starts_with('-');
  const Range delays = starts_early ? Range{std::max(values::integer(ends[0]), -kHuge),
                                            std::clamp(values::integer(ends[1]), -kHuge, kHuge)}
                                    : values::closed_range(text);
  if (delays.empty()) throw UsageError("{} is empty: B must be more than A", text);
  if (delays.size() > CleaningOptions::kMostClutterDelays) {
    throw UsageError("{} is {} delays; the limit is {}", text, delays.size(),
                     CleaningOptions::kMostClutterDelays);
  }
  return delays;
}

double parse_outliers(const std::string& text) {
  const double factor = values::real(text);
  if (factor <= 1) throw UsageError("must be more than 1, not {}", text);
  return factor;
}

void require_within_pulse(const char* option, const std::optional<Range>& window,
                          const PulseTrain& train) {
  const Index samples = std::min(train.places.spacing, train.places.samples);
  if (!window || window->end <= samples) return;
  throw UsageError(About{option}, "--{} {}:{} lies outside a pulse, which is {} samples long",
                   option, window->begin, window->end, samples);
}

void require_fit(const CleaningOptions& options, const PulseTrain& train) {
  if (options.keep_dc && options.remove_dc) {
    throw UsageError(About{"keep-dc"},
                     "--keep-dc excludes --remove-dc, --dc-window and --dc-pulses");
  }
  if (options.cal_window.has_value() != options.cal_kelvin.has_value() ||
      (options.cal_window && !options.noise_window)) {
    throw UsageError(About{"cal-window"},
                     "the system temperature needs --cal-window, --cal-kelvin and --noise-window");
  }
  require_within_pulse("cal-window", options.cal_window, train);
  if (options.cal_window && !intersect(*options.cal_window, *options.noise_window).empty()) {
    throw UsageError(About{"cal-window"}, "--cal-window and --noise-window overlap");
  }
  const Index longest = train.places.recorded_with(0).size();
  if (options.blanks({0, longest})) {
    throw UsageError(About{"rx-window"}, "--rx-window starts after all {} samples of {}", longest,
                     train.places.is_stream ? "the stream" : "a pulse");
  }
  options.require_received("noise-window", options.noise_window, train);
  options.require_received("dc-window", options.dc_window, train);
  if (options.clutter &&
      (options.clutter->end <= -train.code_length || options.clutter->begin < -longest)) {
    throw UsageError(About{"clutter"}, "--clutter lies before all that is received");
  }
  const Index last_delay = longest - train.places.tx_offset - train.code_length;
  if (options.clutter && options.clutter->end - 1 > last_delay) {
    throw UsageError(About{"clutter"}, "--clutter reaches the delay {}, but those up to {} fit",
                     options.clutter->end - 1, last_delay);
  }
}

bool gates_meet_transmitter(const PulseTrain& train) {
  const Range gates = hull_of(train.windows->stretches());
  return gates.begin < train.code_length ||
         (train.places.is_stream && gates.end > train.places.spacing);
}

}  // namespace

void CleaningOptions::declare(OptionTable& table, PulseSum sum) {
  table.section("Cleaning");
  table
      .comma_list("rx-window", "A:B[,A:B]", rx_windows, parse_window,
                  "Only these samples from each pulse's start are received data")
      .type = Option::Type::interval;
  table.input("rx-mask", "DATASET", rx_mask,
              "An array of the echo's shape, which is 0 where samples are not received data");
  table.flag("remove-dc", remove_dc,
             "Subtract each period's DC offset; default: if it would show in the result");
  table.value("dc-window", "A:B", dc_window, values::closed_range,
              "Measure the DC offset on only these samples of each pulse");
  table.value("dc-pulses", "K", dc_pulses, values::count,
              "Measure the DC offset on only about K pulses, from all over each period");
  table.flag("keep-dc", keep_dc, "Subtract no DC offset, even if it shows");
  table.value(
      "clutter", "A:B", clutter, parse_clutter,
      "Subtract each period's motionless echoes at these delays, in samples; A may be negative");
  if (sum == PulseSum::of_powers) {
    table.value("outliers", "K", outliers, parse_outliers,
                "Leave a pulse out of the gates where it has over K times their median power");
  }
  table.value("noise-window", "A:B", noise_window, values::closed_range,
              "Samples of each pulse that hold noise alone; adds /noise_power");
  table.value("cal-window", "A:B", cal_window, values::closed_range,
              "Samples that also hold the calibration source; adds /system_temperature");
  table.value("cal-kelvin", "T", cal_kelvin, values::positive_real,
              "The noise temperature of that source");
}

void CleaningOptions::require_received(const char* option, const std::optional<Range>& window,
                                       const PulseTrain& train) const {
  require_within_pulse(option, window, train);
  if (!window) return;
  if (blanks(*window)) throw UsageError(About{option}, "--{} has no sample of --rx-window", option);
  const Range sent = shifted({0, train.code_length}, train.places.tx_offset);
  if (train.echo_holds_tx && contains(sent, *window)) {
    throw UsageError(About{option}, "--{} lies within --tx-window", option);
  }
}

void CleaningOptions::apply_to(PulseTrain& train, const SourcePtr& mask) {
  rx_windows = merged(std::move(rx_windows));
  remove_dc = remove_dc || dc_window || dc_pulses;
  require_fit(*this, train);
  const Shape& shape = train.echo.source().shape();
  const auto fits = [&shape](const Shape& other) {
    return other == shape ||
           (is_vector(other) && is_vector(shape) && element_count(other) == element_count(shape));
  };
  if (mask && (!fits(mask->shape()) || mask->encoding().is_complex())) {
    throw InputError("{} is {} of shape {}, but a mask is real and has the echo's shape {}",
                     mask->name(), to_string(mask->encoding()), to_string(mask->shape()),
                     to_string(shape));
  }
  const Range first = shifted({0, 1}, train.channels.front().terms.front().stored);
  if (mask) train.rx_mask = train.echo.with_source(mask).with_channels(first);
  if (!rx_windows.empty()) train.rx_windows = rx_windows;
  train.blanks_tx = train.echo_holds_tx;
  train.gates_are_cut = train.blanks_tx && gates_meet_transmitter(train);
  if (!measures_periods()) return;
  const Index before = clutter ? clutter->end + train.code_length : 0;
  const Index after = clutter && clutter->begin < 0 ? train.code_length - clutter->begin : 0;
  train.will_also_read({train.places.start(0) - before,
                        train.places.own_samples(train.pulse_count - 1).end + after});
}

Range CleaningOptions::offset_delays(const PulseTrain& train) const {
  return dc_window ? shifted(*dc_window, -train.places.tx_offset) : own_delays(train);
}

Reading CleaningOptions::reading_of(PulseTrain train, Reading::Needs needs) const {
  if (remove_dc) needs.delays.push_back(offset_delays(train));
  if (clutter) {
    needs.delays.push_back(fitted_delays(train, *clutter));
    needs.senders_within =
        std::max({needs.senders_within.value_or(0), clutter->end + 1, 1 - clutter->begin});
  }
  for (const std::optional<Range>& window : {noise_window, cal_window}) {
    if (window) needs.delays.push_back(shifted(*window, -train.places.tx_offset));
  }
  // The gates' own windows count as more, since a period's medians take a pass of their own.
  if (outliers) needs.delays.push_back(train.windows->stretches().front());
  return {std::move(train), std::move(needs)};
}

Range own_delays(const PulseTrain& train) {
  return shifted({0, train.most_own_samples}, -train.places.tx_offset);
}

Range fitted_delays(const PulseTrain& train, Range clutter) {
  return intersect(own_delays(train), {-kHuge, clutter.end + train.code_length});
}

}  // namespace gpuproc
