#include "selftest/suites.hpp"

namespace gpuproc {

const std::vector<Suite>& suites() {
  static const std::vector<Suite> all{
      {"change", polsar::change_checks},
      {"classify", polsar::classify_checks},
      {"coherence", polsar::coherence_checks},
      {"correlate", correlate_checks},
      {"correlate", reader_checks},
      {"covariance", polsar::covariance_checks},
      {"covariance", polsar::nonlocal_checks},
      {"decompose", polsar::decompose_checks},
      {"despeckle", polsar::despeckle_checks},
      {"lags", lag_checks},
      {"matmul", matmul_checks},
      {"phase-link", polsar::phase_link_checks},
      {"pulse-doppler", pulse_doppler_checks},
      {"scale", scale_checks},
      {"search", doppler::search_checks},
      {"search", two_stage_checks},
      {"spectrum", doppler::spectrum_checks},
      {"spectrum", cleaning_checks},
      {"spectrum", channel_checks},
      {"selftest", index_map_checks},
  };
  return all;
}

}  // namespace gpuproc
