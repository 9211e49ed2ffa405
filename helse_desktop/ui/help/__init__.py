"""What a newcomer needs: the welcome page, the example and the manual."""
