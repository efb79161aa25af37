"""The record to which every model reduces its genes: donor scores and their covariance."""
