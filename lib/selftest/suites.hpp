#pragma once

#include "selftest/check.hpp"

namespace gpuproc {

/// The checks of one operation.
struct Suite {
  std::string operation;
  Checks (*checks)();
};

/// The suites: at least one for each operation of the catalogue, and one for the index map.
[[nodiscard]] const std::vector<Suite>& suites();

[[nodiscard]] Checks channel_checks();
[[nodiscard]] Checks cleaning_checks();
[[nodiscard]] Checks correlate_checks();
[[nodiscard]] Checks index_map_checks();
[[nodiscard]] Checks lag_checks();
[[nodiscard]] Checks matmul_checks();
[[nodiscard]] Checks pulse_doppler_checks();
[[nodiscard]] Checks reader_checks();
[[nodiscard]] Checks scale_checks();
[[nodiscard]] Checks two_stage_checks();

namespace doppler {
[[nodiscard]] Checks search_checks();
[[nodiscard]] Checks spectrum_checks();
}  // namespace doppler

namespace polsar {
[[nodiscard]] Checks change_checks();
[[nodiscard]] Checks classify_checks();
[[nodiscard]] Checks coherence_checks();
[[nodiscard]] Checks covariance_checks();
[[nodiscard]] Checks nonlocal_checks();
[[nodiscard]] Checks decompose_checks();
[[nodiscard]] Checks despeckle_checks();
[[nodiscard]] Checks phase_link_checks();
}  // namespace polsar

}  // namespace gpuproc
