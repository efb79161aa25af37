// Writes numbers as text. A missing number becomes empty text.

function formatCount(value) {
  return value == null ? "" : value.toLocaleString("en");
}

function formatEffect(value) {
  return value == null ? "" : value.toPrecision(3).replace("-", "−");
}

function formatFraction(value) {
  return value == null ? "" : value.toFixed(2);
}

function formatPValue(value) {
  if (value == null) return "";
  if (value === 0) return "< 1e-300";
  return value < 0.001 ? value.toExponential(1) : value.toPrecision(2);
}
