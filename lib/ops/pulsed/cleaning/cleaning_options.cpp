#include "ops/pulsed/cleaning/cleaning_options.hpp"

#include "ops/pulsed/cleaning/advice.hpp"
#include "ops/pulsed/cleaning/clean_period.hpp"
#include "ops/pulsed/cleaning/clutter.hpp"
#include "ops/pulsed/cleaning/findings.hpp"
#include "ops/pulsed/cleaning/usable_samples.hpp"
#include "ops/pulsed/feed/pulse_places.hpp"

namespace gpuproc {
namespace {

Range closed_range(const std::string& text) {
  const Range range = values::range(text);
  if (range.end >= kHuge) throw UsageError("'{}' has no end", text);
  return range;
}

Windows parse_windows(const std::string& text) {
  Windows windows;
  for (const std::string& part : split(text, ',')) {
    windows.ranges.push_back(intersect(values::range(part), {0, kHuge}));
  }
  windows.ranges = merged(std::move(windows.ranges));
  if (windows.ranges.empty()) throw UsageError("'{}' is not A:B[,A:B]", text);
  return windows;
}

Range parse_clutter(const std::string& text) {
  const Range delays = closed_range(text);
  if (delays.size() > ClutterFit::kMostDelays) {
    throw UsageError("{} is {} delays; the limit is {}", text, delays.size(),
                     ClutterFit::kMostDelays);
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
  const Index samples = std::min(train.least_spacing, element_count(train.echo->shape()));
  if (!window || window->end <= samples) return;
  throw UsageError(About{option}, "--{} {}:{} lies outside a pulse, which is {} samples long",
                   option, window->begin, window->end, samples);
}

bool overlaps(const Windows& windows, Range window) {
  return std::ranges::any_of(windows.ranges,
                             [&](Range range) { return !intersect(range, window).empty(); });
}

void require_fit(const CleaningOptions& options, const PulseTrain& train) {
  if (options.cal_window.has_value() != options.cal_kelvin.has_value() ||
      (options.cal_window && !options.noise_window)) {
    throw UsageError(About{"cal-window"},
                     "the system temperature needs --cal-window, --cal-kelvin and --noise-window");
  }
  require_within_pulse("noise-window", options.noise_window, train);
  require_within_pulse("cal-window", options.cal_window, train);
  if (options.cal_window && !intersect(*options.cal_window, *options.noise_window).empty()) {
    throw UsageError(About{"cal-window"}, "--cal-window and --noise-window overlap");
  }
  const Index longest = recorded_with(train, 0).size();
  if (options.rx_windows && !overlaps(*options.rx_windows, {0, longest})) {
    throw UsageError(About{"rx-window"}, "--rx-window starts after all {} samples of {}", longest,
                     train.is_stream ? "the stream" : "a pulse");
  }
  if (options.rx_windows && options.noise_window &&
      !overlaps(*options.rx_windows, *options.noise_window)) {
    throw UsageError(About{"noise-window"}, "--noise-window has no sample of --rx-window");
  }
  const Index last_delay = longest - train.tx_offset - train.code_length;
  if (options.clutter && options.clutter->end - 1 > last_delay) {
    throw UsageError(About{"clutter"}, "--clutter reaches the delay {}, but those up to {} fit",
                     options.clutter->end - 1, last_delay);
  }
}

}  // namespace

Json spelling_of(const Windows& windows) {
  std::vector<std::string> parts;
  parts.reserve(windows.ranges.size());
  for (const Range range : windows.ranges) {
    parts.push_back(std::get<std::string>(spelling_of(range).value()));
  }
  return join(parts, ",");
}

void CleaningStage::declare(OptionTable& table) {
  table.section("Cleaning");
  table
      .value("rx-window", "A:B[,A:B]", options_.rx_windows, parse_windows,
             "Only these samples from each pulse's start are received data")
      .type = Option::Type::interval;
  table.input("rx-mask", "DATASET", options_.rx_mask,
              "Of the echo's shape; only the samples where it is not 0 are received data");
  table.flag("remove-dc", options_.remove_dc, "Subtract each period's mean sample");
  table.value("clutter", "A:B", options_.clutter, parse_clutter,
              "Subtract each period's motionless echoes at these delays, in samples");
  if (sum_ == PulseSum::of_powers) {
    table.value("outliers", "K", options_.outliers, parse_outliers,
                "Leave a pulse out of the gates where it has over K times their median power");
  }
  table.value("noise-window", "A:B", options_.noise_window, closed_range,
              "Samples of each pulse that hold noise alone; adds /noise_power");
  table.value("cal-window", "A:B", options_.cal_window, closed_range,
              "Samples that also hold the calibration source; adds /system_temperature");
  table.value("cal-kelvin", "T", options_.cal_kelvin, values::positive_real,
              "The noise temperature of that source");
}

void CleaningStage::open(PulseTrain& train, Index period, Input& input) {
  SourcePtr mask;
  if (!options_.rx_mask.empty()) {
    mask = input.require({"rx-mask", "--rx-mask", options_.rx_mask});
    options_.rx_mask = input.location_of(mask);
  }
  options_.apply_to(train, mask, input.pool());
  if (options_.clutter) input.note_table(ClutterFit::bytes_for(options_.clutter->size()));
  train_ = train;
  period_ = period;
}

void CleaningStage::add_passes(std::vector<Pass>& passes) const {
  passes.push_back(
      {"look at the echo", Pass::When::before_rows, true, [this](PassContext& /*job*/) {
         if (train_) advise_on_cleaning(*train_, period_, sum_);
         return Attributes();
       }});
  if (options_.cal_window)
    passes.push_back({.name = "check calibration", .run = check_calibration});
}

void CleaningOptions::apply_to(PulseTrain& train, const SourcePtr& mask, ThreadPool& pool) const {
  require_fit(*this, train);
  const Shape& shape = train.echo->shape();
  const auto fits = [&shape](const Shape& other) {
    return other == shape ||
           (is_vector(other) && is_vector(shape) && element_count(other) == element_count(shape));
  };
  if (mask && (!fits(mask->shape()) || mask->encoding().is_complex())) {
    throw InputError("{} is {} of shape {}, but a mask is real and has the echo's shape {}",
                     mask->name(), to_string(mask->encoding()), to_string(mask->shape()),
                     to_string(shape));
  }
  const PulseTrain recorded = train;
  const std::vector<Range> windows = rx_windows ? rx_windows->ranges : std::vector<Range>();
  if (rx_windows || mask) train = keeping_only(recorded, windows, mask);
  if (!remove_dc && !clutter && !outliers && !noise_window) return;

  Cleaning cleaning{.options = *this, .pool = &pool};
  // The calibration source is often left out of the receiver's window, as it is no echo.
  if (cal_window && rx_windows && !overlaps(*rx_windows, *cal_window)) {
    cleaning.calibration = keeping_only(recorded, {*cal_window}, mask);
  }
  train.cleaning = std::make_shared<Cleaning>(std::move(cleaning));
  const Index before = clutter ? clutter->end + train.code_length : 0;
  train.will_also_read(
      {start_of(train, 0) - before, own_samples(train, train.pulse_count - 1).end});
}

}  // namespace gpuproc
