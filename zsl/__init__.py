"""Zero-shot image classification: data sets, models and their evaluation."""
