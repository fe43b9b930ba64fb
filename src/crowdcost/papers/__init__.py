"""The experiments of Wang & Zhou 2016 and Fang et al. 2018."""
