"""A network to the layers and schedules of a recurrent sum-product network."""
