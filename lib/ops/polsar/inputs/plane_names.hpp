#pragma once

#include <string>

namespace gpuproc::polsar {

/// What an image holds, as far as its name tells.
struct PlaneName {
  enum class Kind {
    unknown,
    element,  ///< C11, T12
    term,     ///< HHHH, HHHV
    channel,  ///< VV: an intensity if the image is real.
  };
  enum class Part { whole, real, imaginary };

  Kind kind = Kind::unknown;
  std::string name;  ///< In upper case, without the part.
  Part part = Part::whole;
  bool in_decibels = false;
  bool is_amplitude = false;

  /// "C12_real"
  [[nodiscard]] std::string text() const;
};

/// From names such as C12_real, Sigma0_VV_db, i_IW1_VH or OPERA_L2_..._VH_cropped.tif.
[[nodiscard]] PlaneName parse_plane_name(const std::string& text);

[[nodiscard]] bool is_channel_name(const std::string& name);

}  // namespace gpuproc::polsar
