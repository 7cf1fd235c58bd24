#include "ops/pulsed/inputs/echo_layout.hpp"

#include <cmath>
#include <set>

#include "core/log.hpp"

namespace gpuproc {
namespace {

using enum EchoAxis;

constexpr ReadOptions kPulsedSamples{.complex_pairs = true, .partly = true};

EchoAxis parse_axis(const std::string& text) {
  return static_cast<EchoAxis>(values::place_among(echo_axis_names(), text));
}

std::string text_of(const EchoAxes& axes) {
  std::vector<std::string> names;
  for (const EchoAxis axis : axes) names.push_back(echo_axis_names()[static_cast<int>(axis)]);
  return join(names, ",");
}

bool are_distinct(const EchoAxes& axes) {
  return std::set(axes.begin(), axes.end()).size() == axes.size();
}

/// The axes that `names` give an array of `rank` axes; none if they leave a doubt. One dimension of
/// another name is the samples', or else the pulses'. A last one more is that of I and Q.
EchoAxes named_axes(std::vector<std::string> names, std::size_t rank) {
  const auto is_known = [](const std::string& name) {
    return std::ranges::count(echo_axis_names(), name) > 0;
  };
  if (names.size() == rank + 1 && !is_known(names.back())) names.pop_back();
  const Index others = length_of(names) - std::ranges::count_if(names, is_known);
  if (names.size() < std::max<std::size_t>(rank, 2) || others > 1) return {};
  const EchoAxis other = std::ranges::count(names, "sample") > 0 ? pulse : sample;
  EchoAxes axes;
  for (const std::string& name : names) axes.push_back(is_known(name) ? parse_axis(name) : other);
  return are_distinct(axes) && std::ranges::count(axes, sample) > 0 ? axes : EchoAxes();
}

/// Adds the axes of one index that `named` leaves out, if that gives `shape` all of its own.
EchoAxes with_single_axes(const EchoAxes& named, const Shape& shape) {
  if (length_of(shape) - std::ranges::count(shape, 1) != length_of(named)) return named;
  EchoAxes axes;
  auto next = named.begin();
  for (const Index size : shape) axes.push_back(size == 1 ? single : *next++);
  return axes;
}

}  // namespace

void EchoLayout::declare(OptionTable& table) {
  table.comma_list("axes", "LIST", axes_, parse_axis,
                   "The echo's axes in order, from period, pulse, channel and sample; default: its "
                   "dimensions' names, or pulse,sample");
  channels.declare(table);
}

void EchoLayout::choose_channel(const SampleLayout& samples, const std::string& file,
                                std::string& location) {
  if (!samples.is_recording || samples.shape.size() < 2 || has_axes()) return;
  if (location.empty() && !channels.are_chosen() && !channels.reference()) {
    if (samples.holds_i_and_q)
      return log::info("reading the two real channels of {} as I and Q (see --channels)", file);
    log::info("{} has {} channels; reading the first (see --channels)", file, samples.shape[1]);
    if (!channels.describe_each()) location = "/echo[:,0]";
    if (channels.describe_each()) channels.take_by_default(0);
  }
  if (channels.reference()) channels.take_by_default(channels.reference() == 0 ? 1 : 0);
  if (channels.are_chosen()) axes_ = {sample, EchoAxis::channel};
}

PulseArray EchoLayout::open_echo(Input& input, std::string& location) {
  if (const SampleLayout* samples = sample_layout(input))
    choose_channel(*samples, input.path(), location);
  SourcePtr echo = require_array(input, "echo", location, kPulsedSamples);
  if (axes_.empty()) {
    axes_ = named_axes(dimension_names(input, location), echo->shape().size());
    if (axes_ == EchoAxes{pulse, sample} && echo->shape().size() == 2) axes_.clear();
    if (!axes_.empty()) log::info("{} has the axes {}", echo->name(), text_of(axes_));
  }
  if (const Shape& shape = echo->shape();
      axes_.empty() && channels.reference() && shape.size() == 2) {
    // A stream has far more samples than channels.
    axes_ = shape[0] > shape[1] ? EchoAxes{sample, channel} : EchoAxes{channel, sample};
  }
  if (axes_.empty()) {
    const std::size_t rank = echo->shape().size();
    if (rank > 2) {
      throw UsageError(About{"axes"},
                       "{} has the shape {}; say what its axes are, such as --axes {}, or name a "
                       "slice of it, such as --echo 'NAME[0,:,:]'",
                       echo->name(), to_string(echo->shape()),
                       rank == 3 ? "channel,pulse,sample" : "period,pulse,channel,sample");
    }
    const auto& [file, dataset] = input.opened().back();
    if (!is_vector(echo->shape()) && file->entry(dataset).value_or(DatasetInfo()).is_matlab_array) {
      doubtful_matrix_ = echo;
    }
    channels.choose_among(1, echo->name());
    return PulseArray(echo);
  }

  if (!are_distinct(axes_) || std::ranges::count(axes_, sample) == 0) {
    throw UsageError(About{"axes"}, "--axes {} must name sample, and no axis twice",
                     text_of(axes_));
  }
  // A last axis of two that is named holds no I and Q.
  if (axes_.size() == echo->shape().size() + 1 && echo->encoding().is_complex()) {
    SourcePtr whole = require_array(input, "echo", location, {.partly = true});
    names_last_pair_ = whole->shape().size() == axes_.size();
    if (names_last_pair_) echo = std::move(whole);
  }
  const EchoAxes axes = with_single_axes(axes_, echo->shape());
  if (axes.size() != echo->shape().size()) {
    throw UsageError(About{"axes"}, "--axes {} names {} axes, but {} has the shape {}",
                     text_of(axes_), axes_.size(), echo->name(), to_string(echo->shape()));
  }
  const Index first = channels.choose_among(PulseArray(echo, axes).size(channel), echo->name());
  return {echo, axes, {first, first + 1}};
}

SourcePtr EchoLayout::open_tx(Input& input, std::string& location) const {
  if (names_last_pair_) {
    SourcePtr whole = require_array(input, "tx", location, {.partly = true});
    if (whole->shape().size() == axes_.size()) return whole;
  }
  return require_array(input, "tx", location, kPulsedSamples);
}

PulseArray EchoLayout::as_tx(SourcePtr tx, const PulseArray& echo) const {
  const Shape& shape = tx->shape();
  if (shape == echo.source().shape()) return echo.with_source(std::move(tx));
  EchoAxes axes = axes_;
  std::erase(axes, EchoAxis::channel);
  if (shape.size() == 2 && axes.size() == 3) std::erase(axes, period);
  if (is_vector(shape) || shape.size() != axes.size()) return PulseArray(std::move(tx));
  return {std::move(tx), axes};
}

void EchoLayout::orient(PulseArray& echo, PulseArray& tx, const std::function<bool()>& fits) {
  if (!doubtful_matrix_) return;
  const bool rows_fit = fits();
  const auto as_rows = std::pair(echo, tx);
  axes_ = {sample, pulse};
  echo = PulseArray(doubtful_matrix_, axes_);
  tx = as_tx(tx.shared_source(), echo);
  if (!fits()) {
    axes_.clear();
    std::tie(echo, tx) = as_rows;
    if (!rows_fit)
      log::warning("if each column of {} is a pulse, pass --axes sample,pulse", echo.name());
    return;
  }
  if (rows_fit) {
    throw UsageError(About{"axes"},
                     "the code and the gates fit both the rows and the columns of {}; pass --axes "
                     "sample,pulse if each column is a pulse, as is usual in MATLAB and Octave, or "
                     "else --axes pulse,sample",
                     echo.description());
  }
  log::info("only the columns of {} fit the code and the gates, so its axes are sample,pulse",
            echo.description());
}

}  // namespace gpuproc
