"""What happens around a method's fit, and the methods that are made of other methods."""
