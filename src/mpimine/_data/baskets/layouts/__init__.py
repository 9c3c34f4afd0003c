"""One `BasketSource` for each way in which an input may hold baskets."""
