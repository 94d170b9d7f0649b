name: news_same
