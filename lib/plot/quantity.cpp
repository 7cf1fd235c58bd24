#include "plot/quantity.hpp"

namespace gpuproc::plot {
namespace {

std::optional<Quantity> pulsed_quantity(const std::string& name, std::size_t rank) {
  if (name == "S" && rank >= 2) {
    return Quantity{.title = "Echo times code",
                    .name = "|S|²",
                    .decibels = true,
                    .row_axis = "ranges",
                    .column_axis = "sample",
                    .layer = "pulse"};
  }
  if ((name == "power" || name == "snr") && rank == 3) {
    return Quantity{.title = "Range–Doppler map",
                    .name = name == "snr" ? "SNR" : "Power",
                    .decibels = true,
                    // Noise leaves an SNR near zero, which in dB has a long tail.
                    .darkest = name == "snr" ? 0.5 : 0.02,
                    .row_axis = "range",
                    .column_axis = "frequency",
                    .layer = "period"};
  }
  if (rank != 2) return std::nullopt;
  Quantity peaks{.title = "Target search", .row_axis = "time", .column_axis = "range"};
  if (name == "peak_power" || name == "noise") {
    peaks.name = name == "noise" ? "Noise power" : "Peak power";
    peaks.decibels = true;
  } else if (name == "peak_velocity" || name == "peak_acceleration") {
    peaks.name = name == "peak_velocity" ? "Velocity at the peak" : "Acceleration at the peak";
    peaks.units = name == "peak_velocity" ? "m/s" : "m/s²";
    peaks.keep = Keep::farthest_from_zero;
  } else {
    return std::nullopt;
  }
  return peaks;
}

std::optional<Quantity> polarimetric_quantity(const std::string& name) {
  if (name == "entropy") return Quantity{"Entropy", "H", "", false, Interval{0, 1}, Keep::mean};
  if (name == "anisotropy")
    return Quantity{"Anisotropy", "A", "", false, Interval{0, 1}, Keep::mean};
  if (name == "alpha") {
    return Quantity{"Mean alpha angle", "α", "degrees", false, Interval{0, 90}, Keep::mean};
  }
  const bool diagonal =
      name.size() == 3 && (name[0] == 'C' || name[0] == 'T') && name[1] == name[2];
  if (name == "span" || diagonal || name.starts_with("pauli_") || name.starts_with("freeman_") ||
      name.starts_with("yamaguchi_")) {
    std::string title = name == "span" ? "Span (total power)" : name;
    std::replace(title.begin(), title.end(), '_', ' ');
    title.front() = static_cast<char>(std::toupper(title.front()));
    return Quantity{.title = title, .name = "Power", .decibels = true, .scene = true};
  }
  return std::nullopt;
}

}  // namespace

Quantity quantity_of(const Subject& subject, const std::string& name, const Source& source) {
  const std::string command = subject.command();
  std::optional<Quantity> known;
  if (command != "scale") {  // Its output has any name, and values in any unit.
    known = pulsed_quantity(name, source.shape().size());
    if (!known) known = polarimetric_quantity(name);
  }
  const bool complex = source.encoding().is_complex();
  Quantity quantity =
      known.value_or(Quantity{.title = command == "matmul" ? "Matrix product" : name,
                              .name = name,
                              .decibels = complex,
                              .keep = Keep::farthest_from_zero});
  quantity.decibels = subject.options().decibels.value_or(quantity.decibels);
  if (complex) quantity.name = "|" + name + (quantity.decibels ? "|²" : "|");
  if (quantity.decibels) quantity.limits.reset();
  if (quantity.decibels && quantity.keep != Keep::mean) quantity.keep = Keep::largest;
  return quantity;
}

}  // namespace gpuproc::plot
